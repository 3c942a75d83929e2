package bench;

import java.nio.file.Path;
import java.time.Duration;

/** The command line of a peer. For sessions, size is the gap. */
public record Job(
    String brokers, String input, String results, String appId, Path dir,
    String window, Duration size, Duration slide, Duration bound, Duration commitInterval) {

  public static Job of(String[] args) {
    return new Job(args[0], args[1], args[2], args[3], Path.of(args[4]),
        args[5], millis(args[6]), millis(args[7]), millis(args[8]), millis(args[9]));
  }

  private static Duration millis(String text) {
    return Duration.ofMillis(Long.parseLong(text));
  }
}
