package reader

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics say how reads fare. No key is among their labels.
type metrics struct {
	answers  *prometheus.CounterVec
	duration prometheus.Histogram
	// answered is the counter of status 200, which spares most reads the search for theirs.
	answered prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{
		answers: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_reads_total", Help: "Reads of open windows, by the HTTP status of their answer.",
		}, []string{"status"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "tidemark_read_duration_seconds", Help: "How long a read took to answer, with its wait for a turn.",
			Buckets: []float64{0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.25, 1, 2.5},
		}),
	}
	m.answered = m.answers.WithLabelValues("200")
	for _, code := range []string{"400", "401", "410", "503"} {
		m.answers.WithLabelValues(code)
	}
	return m
}

func (m *metrics) observe(code int, took time.Duration) {
	m.duration.Observe(took.Seconds())
	if code == http.StatusOK {
		m.answered.Inc()
		return
	}
	m.answers.WithLabelValues(strconv.Itoa(code)).Inc()
}

// Collectors returns the server's metrics.
func (s *Server) Collectors() []prometheus.Collector {
	return []prometheus.Collector{s.metrics.answers, s.metrics.duration}
}
