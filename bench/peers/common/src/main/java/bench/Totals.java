package bench;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Instant;

/** The accumulator of a window, updated in place. Flink treats the class as a POJO. */
public final class Totals {
  public long count;
  public double sum;
  public double min = Double.POSITIVE_INFINITY;
  public double max = Double.NEGATIVE_INFINITY;

  public Totals add(double amount) {
    count++;
    sum += amount;
    min = Math.min(min, amount);
    max = Math.max(max, amount);
    return this;
  }

  public Totals merge(Totals other) {
    count += other.count;
    sum += other.sum;
    min = Math.min(min, other.min);
    max = Math.max(max, other.max);
    return this;
  }

  /** Returns the result under tidemark's field names. */
  public byte[] toJson(String user, long startMs, long endMs) {
    var bytes = new ByteArrayOutputStream(200);
    try (JsonGenerator json = Event.JSON.createGenerator(bytes)) {
      json.writeStartObject();
      json.writeStringField("key", user);
      json.writeStringField("window_start", Instant.ofEpochMilli(startMs).toString());
      json.writeStringField("window_end", Instant.ofEpochMilli(endMs).toString());
      json.writeNumberField("count", count);
      json.writeNumberField("sum_amount", sum);
      json.writeNumberField("min_amount", min);
      json.writeNumberField("max_amount", max);
      json.writeEndObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }
}
