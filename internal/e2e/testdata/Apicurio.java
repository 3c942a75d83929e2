import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.protobuf.Descriptors;
import com.google.protobuf.DynamicMessage;
import io.apicurio.registry.rest.client.RegistryClientFactory;
import io.apicurio.registry.serde.avro.AvroKafkaSerializer;
import io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaSerializer;
import io.apicurio.registry.serde.protobuf.ProtobufKafkaSerializer;
import io.apicurio.registry.utils.protobuf.schema.FileDescriptorUtils;
import java.io.ByteArrayInputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serializer;

/**
 * Writes sales with Apicurio's own serializers, in each of their ways to name a schema, and prints
 * the records as lines of JSON. Its argument is the registry's URL.
 *
 * <p>Every topic gets four sales of the shop "north", of 10, 20, 30 and 40. The last two have a second
 * version of the schema, which in Avro swaps two fields, so that only the right version reads them.
 */
public class Apicurio {
  static final ObjectMapper JSON = new ObjectMapper();
  static final long TS = 1773478980000L;

  static final Map<String, Map<String, String>> MODES = Map.of(
      "headers", Map.of(),
      "headers-content", Map.of("use-id", "contentId"),
      "long", Map.of("headers.enabled", "false"),
      "long-content", Map.of("headers.enabled", "false", "use-id", "contentId"),
      "short", Map.of("headers.enabled", "false", "as-confluent", "true"),
      "short-content", Map.of("headers.enabled", "false", "as-confluent", "true", "use-id", "contentId"));

  static String url;

  public static void main(String[] args) throws Exception {
    url = args[0];
    for (String mode : MODES.keySet().stream().sorted().toList()) {
      write("avro", mode, new AvroKafkaSerializer<>(), Apicurio::avro);
      write("protobuf", mode, new ProtobufKafkaSerializer<>(), Apicurio::protobuf);
      String schema = "{\"type\":\"object\",\"title\":\"Sale\"}";
      RegistryClientFactory.create(url)
          .createArtifact("default", "json-" + mode + "-value", "JSON", new ByteArrayInputStream(schema.getBytes()));
      write("json", mode, new JsonSchemaKafkaSerializer<>(), Apicurio::json);
    }
    System.exit(0);
  }

  static <T> void write(String format, String mode, Serializer<T> values, IntFunction<T> sale) throws Exception {
    String topic = format + "-" + mode;
    Map<String, Object> settings = new HashMap<>();
    MODES.get(mode).forEach((name, value) -> settings.put("apicurio.registry." + name, value));
    settings.put("apicurio.registry.url", url);
    settings.put("apicurio.registry.auto-register", true);
    Serializer<Object> keys = new AvroKafkaSerializer<>();
    keys.configure(settings, true);
    settings.put("apicurio.registry.auto-register", !format.equals("json"));
    settings.put("apicurio.registry.find-latest", format.equals("json"));

    for (int i = 1; i <= 4; i++) {
      // Configuring again forgets the schema, as a new release of a producer does.
      values.configure(settings, false);
      RecordHeaders headers = new RecordHeaders();
      Map<String, Object> record = new HashMap<>();
      record.put("Topic", topic);
      record.put("Key", keys.serialize(topic, headers, "north"));
      record.put("Value", values.serialize(topic, headers, sale.apply(i)));
      List<Object> printed = new ArrayList<>();
      for (Header header : headers) {
        printed.add(Map.of("Key", header.key(), "Value", header.value()));
      }
      record.put("Headers", printed);
      System.out.println(JSON.writeValueAsString(record));
    }
  }

  static Object avro(int i) {
    String swapped = i <= 2 ? "amount,units" : "units,amount";
    String fields = ("ts," + swapped).replaceAll("\\w+", "{\"name\":\"$0\",\"type\":\"long\"}");
    Schema schema = new Schema.Parser().parse("{\"type\":\"record\",\"name\":\"Sale\",\"fields\":[" + fields + "]}");
    GenericData.Record sale = new GenericData.Record(schema);
    sale.put("ts", TS);
    sale.put("amount", 10L * i);
    sale.put("units", 1L);
    return sale;
  }

  static DynamicMessage protobuf(int i) {
    String text = "syntax = \"proto3\"; package shop;"
        + " message Refund { int64 ts = 1; int64 units = 2; int64 amount = 3; }"
        + " message Sale { int64 ts = 1; int64 amount = 2; int64 units = 3; " + (i <= 2 ? "" : "string note = 4;") + " }";
    Descriptors.Descriptor type;
    try {
      type = FileDescriptorUtils.protoFileToFileDescriptor(text, "sale.proto", Optional.of("shop")).findMessageTypeByName("Sale");
    } catch (Descriptors.DescriptorValidationException e) {
      throw new IllegalStateException(e);
    }
    return DynamicMessage.newBuilder(type)
        .setField(type.findFieldByName("ts"), TS)
        .setField(type.findFieldByName("amount"), 10L * i)
        .setField(type.findFieldByName("units"), 1L)
        .build();
  }

  static ObjectNode json(int i) {
    return JSON.createObjectNode().put("ts", TS).put("amount", 10 * i);
  }
}
