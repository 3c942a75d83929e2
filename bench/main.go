// Command bench measures tidemark beside Flink, Kafka Streams and a bare consumer on real Kafka, and
// writes the figures into docs/performance.md, which describes the method. Run it from the repository's root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/tidemark-stream/tidemark/bench/workload"
)

const resultsPath = "bench/results.json"

type options struct {
	rows, contenders   string
	runs, port         int
	scale              float64
	data, profilePath  string
	binary             string
	save, list, report bool
}

func main() {
	var o options
	flag.StringVar(&o.rows, "rows", "*", "rows to measure, as a list of names or patterns such as 'shards-*'")
	flag.StringVar(&o.contenders, "contenders", "*", "contenders to measure: "+strings.Join(contenders, ","))
	flag.IntVar(&o.runs, "runs", rounds, "at most so many runs of each row and contender; 0 only loads the topics")
	flag.Float64Var(&o.scale, "scale", 1, "factor on loads and durations; figures are saved only at 1")
	flag.StringVar(&o.data, "data", "", "keep the broker's data in this `directory`, and reuse what is there")
	flag.StringVar(&o.binary, "binary", "", "measure this tidemark `file` instead of building one")
	flag.IntVar(&o.port, "port", 19092, "the broker's port; the next one is used too")
	flag.StringVar(&o.profilePath, "profile", "", "write a CPU profile of tidemark to this `file` instead of saving figures")
	flag.BoolVar(&o.save, "save", true, "merge the figures into "+resultsPath+" and rewrite the report")
	flag.BoolVar(&o.list, "list", false, "only list the selected rows and contenders")
	flag.BoolVar(&o.report, "report", false, "only rewrite the report from "+resultsPath+", and print the targets")
	flag.Parse()
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) run(ctx context.Context) error {
	if flag.NArg() > 0 || o.scale <= 0 || o.runs < 0 || o.runs > rounds {
		return errors.New("wrong usage: see -help")
	}
	selected, err := selectTrials(plan{o.scale}.groups(), o.rows, o.contenders)
	if err != nil {
		return err
	}
	if o.list {
		for _, t := range slices.Concat(selected...) {
			fmt.Println(t.name())
		}
		return nil
	}
	if _, err := os.Stat(reportPath); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	if o.report {
		return errors.Join(merge(nil), printTargets())
	}
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	o.save = o.save && o.scale == 1 && o.profilePath == ""
	err = (&bench{options: o, computed: map[string]*workload.Expected{}}).measureAll(ctx, selected)
	if o.save {
		err = errors.Join(err, printTargets())
	}
	return err
}

// printTargets shows how the saved figures compare with what the project aims for.
func printTargets() error {
	all, err := readResults(resultsPath)
	if err != nil {
		return err
	}
	_, err = fmt.Print(all.targetTable())
	return err
}

func selectTrials(groups [][]trial, rows, contenders string) ([][]trial, error) {
	all := slices.Concat(groups...)
	chosen := map[string]bool{}
	for row := range strings.SplitSeq(rows, ",") {
		matched := false
		for contender := range strings.SplitSeq(contenders, ",") {
			for _, t := range all {
				if ok, _ := path.Match(strings.TrimSpace(row)+"/"+strings.TrimSpace(contender), t.name()); ok {
					chosen[t.name()], matched = true, true
				}
			}
		}
		if !matched {
			return nil, fmt.Errorf("nothing matches row %q with contenders %q: see -list", row, contenders)
		}
	}
	for i := range groups {
		groups[i] = slices.DeleteFunc(groups[i], func(t trial) bool { return !chosen[t.name()] })
	}
	return groups, nil
}

// A bench holds what all runs share.
type bench struct {
	options
	scratch  string // binaries, logs and the peers' files
	kafka    *broker
	profile  *profile
	outside  workload.Outside
	computed map[string]*workload.Expected
}

func (b *bench) measureAll(ctx context.Context, groups [][]trial) (err error) {
	selected := slices.Concat(groups...)
	if b.scratch, err = os.MkdirTemp("", "tidemark-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if b.data == "" {
		b.data = b.scratch
	}
	if b.data, err = filepath.Abs(b.data); err != nil {
		return err
	}
	if b.profilePath != "" {
		b.profile = &profile{dir: b.scratch}
	}

	origin := provenance(ctx)
	for _, contender := range contenders {
		if b.runs > 0 && slices.ContainsFunc(selected, func(t trial) bool { return t.contender == contender }) {
			if err := b.build(ctx, contender); err != nil {
				return err
			}
		}
	}
	stopKafka, err := startKafka(ctx, b.data, b.port)
	if err != nil {
		return err
	}
	defer stopKafka()
	if b.kafka, err = connect(fmt.Sprintf("127.0.0.1:%d", b.port)); err != nil {
		return err
	}
	defer b.kafka.client.Close()
	registry := httptest.NewServer(workload.Registry())
	defer registry.Close()
	b.outside = workload.Outside{RegistryURL: registry.URL, CampaignsPath: filepath.Join(b.scratch, "campaigns.json")}
	if err := errors.Join(os.WriteFile(b.outside.CampaignsPath, workload.Campaigns(), 0o600), b.prepare(ctx, selected)); err != nil {
		return err
	}

	for _, group := range groups {
		err = errors.Join(err, b.takeTurns(ctx, group, origin))
	}
	if b.profile != nil {
		err = errors.Join(err, b.profile.save(ctx, b.profilePath))
	}
	return errors.Join(err, ctx.Err())
}

// prepare fills the topics and computes the results, so that neither lies between two runs that are compared.
func (b *bench) prepare(ctx context.Context, selected []trial) error {
	for _, t := range selected {
		if t.live {
			continue
		}
		if err := b.kafka.ensureLoaded(ctx, t.topic()); err != nil {
			return err
		}
		if b.runs > 0 {
			b.expected(t.work)
		}
	}
	log.Print("ready")
	return nil
}

// takeTurns runs the trials in rounds, since a virtual machine's drifting speed would otherwise end up in
// the ratios. One failure does not cost the other trials their turn.
func (b *bench) takeTurns(ctx context.Context, group []trial, origin outcome) error {
	var failed []string
	runs := map[string][]figures{}
	for round := range b.runs {
		for _, t := range group {
			if !t.runsIn(round, b.runs) || slices.Contains(failed, t.name()) || ctx.Err() != nil {
				continue
			}
			f, err := b.measure(ctx, t)
			if err != nil {
				log.Printf("%s FAILED: %v", t.name(), err)
				failed = append(failed, t.name())
				continue
			}
			runs[t.name()] = append(runs[t.name()], f)
			if b.save {
				origin.Runs = runs[t.name()]
				if err := merge(results{t.name(): origin}); err != nil {
					return err
				}
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("runs failed for %s", strings.Join(failed, ", "))
	}
	return nil
}

func (b *bench) measure(ctx context.Context, t trial) (figures, error) {
	if err := cacheTopic(b.data, t.topic().name()); err != nil {
		return nil, err
	}
	f, err := b.runOnce(ctx, t)
	if err != nil {
		return nil, err
	}
	f[loadAverage] = numberAfter(systemFile("loadavg"), "")
	line := t.name()
	for _, m := range slices.Sorted(maps.Keys(f)) {
		line += fmt.Sprintf(" %s=%s", m, number(f[m]))
	}
	log.Print(line)
	return f, nil
}

// merge adds fresh results to the results file and rewrites the report.
func merge(fresh results) error {
	all, err := readResults(resultsPath)
	if err != nil {
		return err
	}
	maps.Copy(all, fresh)
	return errors.Join(all.write(resultsPath), writeReport(all))
}
