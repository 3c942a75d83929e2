package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The benchmark's job on Flink, with job manager and task manager in this JVM. */
public final class FlinkJob {
  private static final Map<String, String> CONSUMER =
      Map.of("isolation.level", "read_committed", "max.poll.records", "5000");
  private static final Map<String, String> PRODUCER = Map.of(
      "transaction.timeout.ms", "60000", "compression.type", "lz4", "batch.size", "262144", "linger.ms", "50");

  public static void main(String[] args) throws Exception {
    Job job = Job.of(args);
    var env = StreamExecutionEnvironment.createLocalEnvironment(1, Configuration.fromMap(Map.of(
        "pipeline.object-reuse", "true",
        "pipeline.generic-types", "false", // fail rather than fall back to Kryo
        "state.backend.type", "hashmap",
        "execution.checkpointing.interval", job.commitInterval().toMillis() + "ms",
        "execution.checkpointing.dir", job.dir().toUri().toString(),
        "restart-strategy.type", "none",
        "table.local-time-zone", "UTC",
        "rest.bind-address", "127.0.0.1",
        "jobmanager.bind-host", "127.0.0.1",
        "taskmanager.bind-host", "127.0.0.1")));
    switch (job.window()) {
      case "tumbling" -> runDataStream(env, job, TumblingEventTimeWindows.of(job.size()));
      case "session" -> runDataStream(env, job, EventTimeSessionWindows.withGap(job.size()));
      case "sliding" -> runSql(env, job);
      default -> throw new IllegalArgumentException("unknown window " + job.window());
    }
  }

  private static void runDataStream(StreamExecutionEnvironment env, Job job, WindowAssigner<Object, TimeWindow> windows)
      throws Exception {
    var source = KafkaSource.<Event>builder()
        .setBootstrapServers(job.brokers())
        .setTopics(job.input())
        .setGroupId(job.appId())
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setDeserializer(new Parse());
    CONSUMER.forEach(source::setProperty);

    String results = job.results();
    KafkaRecordSerializationSchema<Tuple2<String, byte[]>> toRecord =
        (result, context, timestamp) -> new ProducerRecord<>(results, result.f0.getBytes(UTF_8), result.f1);
    var sink = KafkaSink.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(job.brokers())
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(job.appId())
        .setRecordSerializer(toRecord);
    PRODUCER.forEach(sink::setProperty);

    var watermarks = WatermarkStrategy.<Event>forBoundedOutOfOrderness(job.bound())
        .withTimestampAssigner((event, kafkaTimestamp) -> event.ts);
    // Unlike keyBy, this keeps source, window and sink in one chain, so no event is serialised.
    DataStreamUtils.reinterpretAsKeyedStream(env.fromSource(source.build(), watermarks, "events"), e -> e.user, Types.STRING)
        .window(windows)
        .aggregate(new Aggregate(), new Format())
        .sinkTo(sink.build());
    env.execute();
  }

  /** SQL's HOP updates one slice an event, where the DataStream API would update every window. */
  private static void runSql(StreamExecutionEnvironment env, Job job) throws Exception {
    var sql = StreamTableEnvironment.create(env);
    // With a parallelism of one, a local phase before the global one only adds work.
    sql.getConfig().set("table.optimizer.agg-phase-strategy", "ONE_PHASE");
    sql.executeSql("""
        CREATE TABLE events (
          ts BIGINT, `user` STRING, amount DOUBLE,
          event_time AS TO_TIMESTAMP_LTZ(ts, 3),
          WATERMARK FOR event_time AS event_time - INTERVAL '%d' SECOND
        ) WITH (%s, 'properties.group.id' = '%s', 'scan.startup.mode' = 'earliest-offset')
        """.formatted(job.bound().toSeconds(), kafkaOptions(job, job.input(), CONSUMER), job.appId()));
    sql.executeSql("""
        CREATE TABLE results (
          `key` STRING, window_start TIMESTAMP_LTZ(3), window_end TIMESTAMP_LTZ(3),
          `count` BIGINT, sum_amount DOUBLE, min_amount DOUBLE, max_amount DOUBLE
        ) WITH (%s, 'key.format' = 'raw', 'key.fields' = 'key', 'json.timestamp-format.standard' = 'ISO-8601',
          'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s')
        """.formatted(kafkaOptions(job, job.results(), PRODUCER), job.appId()));
    sql.executeSql("""
        INSERT INTO results
        SELECT `user`, window_start, window_end, COUNT(*), SUM(amount), MIN(amount), MAX(amount)
        FROM TABLE(HOP(TABLE events, DESCRIPTOR(event_time), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND))
        GROUP BY `user`, window_start, window_end
        """.formatted(job.slide().toSeconds(), job.size().toSeconds())).await();
  }

  private static String kafkaOptions(Job job, String topic, Map<String, String> properties) {
    var options = new StringBuilder(
        "'connector' = 'kafka', 'format' = 'json', 'topic' = '%s', 'properties.bootstrap.servers' = '%s'"
            .formatted(topic, job.brokers()));
    properties.forEach((name, value) -> options.append(", 'properties.%s' = '%s'".formatted(name, value)));
    return options.toString();
  }

  private static final class Parse implements KafkaRecordDeserializationSchema<Event> {
    private transient Event reused;

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> out) {
      if (reused == null) {
        reused = new Event();
      }
      reused.user = new String(record.key(), UTF_8);
      out.collect(reused.read(record.value()));
    }

    @Override
    public TypeInformation<Event> getProducedType() {
      return Types.POJO(Event.class);
    }
  }

  private static final class Aggregate implements AggregateFunction<Event, Totals, Totals> {
    @Override
    public Totals createAccumulator() {
      return new Totals();
    }

    @Override
    public Totals add(Event event, Totals totals) {
      return totals.add(event.amount);
    }

    @Override
    public Totals merge(Totals a, Totals b) {
      return a.merge(b);
    }

    @Override
    public Totals getResult(Totals totals) {
      return totals;
    }
  }

  private static final class Format implements WindowFunction<Totals, Tuple2<String, byte[]>, String, TimeWindow> {
    @Override
    public void apply(String user, TimeWindow window, Iterable<Totals> totals, Collector<Tuple2<String, byte[]>> out) {
      out.collect(Tuple2.of(user, totals.iterator().next().toJson(user, window.getStart(), window.getEnd())));
    }
  }
}
