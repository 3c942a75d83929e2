package bench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.WindowStore;

/**
 * The benchmark's job on Kafka Streams. Records are keyed by user, so nothing is repartitioned, and each task's
 * stream time follows one input partition. A grace period equal to the bound therefore drops no event.
 */
public final class StreamsJob {
  private static final Aggregator<String, Event, Totals> ADD = (user, event, totals) -> totals.add(event.amount);

  private static final Serde<Event> EVENTS = Serdes.serdeFrom(
      (topic, event) -> {
        throw new UnsupportedOperationException("events are only read");
      },
      (topic, json) -> new Event().read(json));

  private static final Serde<Totals> TOTALS = Serdes.serdeFrom(
      (topic, t) -> t == null ? null
          : ByteBuffer.allocate(32).putLong(t.count).putDouble(t.sum).putDouble(t.min).putDouble(t.max).array(),
      (topic, bytes) -> bytes == null ? null : readTotals(ByteBuffer.wrap(bytes)));

  public static void main(String[] args) {
    Job job = Job.of(args);
    var builder = new StreamsBuilder();
    var byUser = builder
        .stream(job.input(), Consumed.with(Serdes.String(), EVENTS)
            .withTimestampExtractor((record, partitionTime) -> ((Event) record.value()).ts))
        .groupByKey();

    boolean sessions = job.window().equals("session");
    // A session of Kafka Streams ends at its last event; the others' end a gap later.
    long endPaddingMs = sessions ? job.size().toMillis() : 0;
    (sessions ? sessions(byUser, job) : timeWindows(byUser, job))
        .toStream()
        .filter((w, totals) -> totals != null)
        .map((w, totals) -> KeyValue.pair(w.key(), totals.toJson(w.key(), w.window().start(), w.window().end() + endPaddingMs)))
        .to(job.results(), Produced.with(Serdes.String(), Serdes.ByteArray()));

    var config = new Properties();
    config.putAll(Map.of(
        "application.id", job.appId(),
        "bootstrap.servers", job.brokers(),
        "state.dir", job.dir().toString(),
        "processing.guarantee", "exactly_once_v2",
        "commit.interval.ms", job.commitInterval().toMillis(),
        "statestore.cache.max.bytes", 256 << 20,
        "consumer.max.poll.records", 5000,
        "producer.transaction.timeout.ms", 60_000,
        "producer.compression.type", "lz4",
        "producer.batch.size", 262_144));
    new KafkaStreams(builder.build(), config).start();
  }

  private static KTable<Windowed<String>, Totals> timeWindows(KGroupedStream<String, Event> byUser, Job job) {
    return byUser
        .windowedBy(TimeWindows.ofSizeAndGrace(job.size(), job.bound()).advanceBy(job.slide()))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(Totals::new, ADD, StreamsJob.<WindowStore<Bytes, byte[]>>store(job));
  }

  private static KTable<Windowed<String>, Totals> sessions(KGroupedStream<String, Event> byUser, Job job) {
    return byUser
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(job.size(), job.bound()))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(Totals::new, ADD, (user, a, b) -> a.merge(b), StreamsJob.<SessionStore<Bytes, byte[]>>store(job));
  }

  private static <S extends StateStore> Materialized<String, Totals, S> store(Job job) {
    return Materialized.<String, Totals, S>as(Materialized.StoreType.IN_MEMORY)
        .withKeySerde(Serdes.String())
        .withValueSerde(TOTALS)
        .withRetention(job.size().plus(job.bound()).plus(Duration.ofMinutes(1)));
  }

  private static Totals readTotals(ByteBuffer bytes) {
    var totals = new Totals();
    totals.count = bytes.getLong();
    totals.sum = bytes.getDouble();
    totals.min = bytes.getDouble();
    totals.max = bytes.getDouble();
    return totals;
  }
}
