//go:build unix

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-stream/tidemark/internal/kafkatest"
)

var (
	// tutorialStep is a block of commands, and perhaps a block of what they print.
	tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n+(?:```text\n(.*?)```)?")
	// question is a command that changes nothing, and that the page tells its reader to repeat.
	question = regexp.MustCompile(`^(curl|kcat -C|tidemark status)\b.*\n$`)
)

// TestTutorial types the page's commands into one shell. It leaves out the first
// section and the last, which start and stop a Kafka.
func TestTutorial(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "kcat"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip("needs " + tool)
		}
	}
	j := newJob(t, 1)
	page, err := os.ReadFile(filepath.Join(kafkatest.Root(t), "docs", "tutorial.md"))
	must(t, err)
	_, lesson, _ := strings.Cut(string(page), "\n## Send some events\n")
	lesson, _, hasEnd := strings.Cut(lesson, "\n## Clean up")
	readAddress := kafkatest.FreeAddress(t)
	lesson = strings.NewReplacer(
		"localhost:9092", j.kafka.BrokerList(),
		"api-calls", j.input,
		"127.0.0.1:9311", readAddress,
		"localhost:9311", readAddress,
	).Replace(lesson)
	steps := tutorialStep.FindAllStringSubmatch(lesson, -1)
	must(t, equal("finding the lesson", hasEnd, true), atLeast("steps", steps, 15))

	shell := openShell(t)
	for _, step := range steps {
		commands, shown := step[1], step[2]
		if question.MatchString(commands) {
			j.await(func() error { return shell.prints(commands, shown) })
		} else {
			must(t, shell.prints(commands, shown))
		}
	}
}

// A shell is a bash that keeps its variables and background jobs from one step to the next.
type shell struct {
	input  io.Writer
	output *os.File
	lines  *bufio.Scanner
}

func openShell(t *testing.T) *shell {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Symlink(kafkatest.Binary(t), filepath.Join(dir, "tidemark")))
	output, printed, err := os.Pipe()
	must(t, err)
	defer printed.Close()

	cmd := exec.CommandContext(t.Context(), "bash")
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"),
		"AWS_EC2_METADATA_DISABLED=true",
		"TIDEMARK_HTTP_ADDR=" + kafkatest.FreeAddress(t),
	}
	cmd.Stdout = printed
	cmd.Stderr = printed
	// The job in the background ends with the shell's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	input, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed
		_ = output.Close()
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "tidemark.log"))
			t.Logf("tidemark.log:\n%s", log)
		}
	})
	// If the test's process dies, the shell's input ends, and the first trap ends the job.
	_, err = fmt.Fprintln(input, `trap 'kill 0' EXIT; trap 'failed=$?' ERR`)
	must(t, err)
	return &shell{input: input, output: output, lines: bufio.NewScanner(output)}
}

// prints runs commands. They must succeed, and print what is shown, in which … stands for any text.
func (s *shell) prints(commands, shown string) error {
	const end = "the step ended with "
	if _, err := fmt.Fprintf(s.input, "failed=0\n%s\necho %s$failed\n", commands, end); err != nil {
		return err
	}
	if err := s.output.SetReadDeadline(time.Now().Add(kafkatest.Patience)); err != nil {
		return err
	}
	var printed strings.Builder
	for s.lines.Scan() {
		line, code, hasEnded := strings.Cut(s.lines.Text(), end)
		// A command logs its progress only when it is slow.
		isProgress := strings.Contains(line, `"level":"INFO"`)
		if !isProgress {
			printed.WriteString(line + "\n")
		}
		if !hasEnded {
			continue
		}
		if code != "0" || !fits(printed.String(), shown) {
			return fmt.Errorf("%sended with %s, and printed\n%s\nbut the page shows\n%s", commands, code, &printed, shown)
		}
		return nil
	}
	return errors.Join(fmt.Errorf("%sdid not end, and printed\n%s", commands, &printed), s.lines.Err())
}

func fits(printed, shown string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*")
	// A line that is left out may also be no line at all.
	pattern = strings.NewReplacer("\n.*\n", "\n.*", "\n.*", ".*").Replace(pattern)
	return regexp.MustCompile("(?s)^" + pattern + "$").MatchString(strings.TrimSpace(printed))
}
