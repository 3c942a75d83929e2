package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// askOpenWindow plays the application beside the sidecar. It asks for one shop until it has seen an open window with some orders.
func (n *narrator) askOpenWindow(ctx context.Context, address string) {
	const path, enoughOrders = "/windows?key=north", 10
	ticker := time.NewTicker(5 * step)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		answer, err := get(ctx, "http://"+address+path)
		if err != nil || len(answer.Windows) == 0 || answer.Windows[0].Count < enoughOrders {
			continue
		}
		w := answer.Windows[0]
		n.say("READ", fmt.Sprintf("%s: [%s, %s) is still open, with count=%d sum_amount=%s as of %s",
			path, clock(w.Start), clock(w.End), w.Count, w.Sum, clock(answer.AsOf)))
		return
	}
}

type openWindows struct {
	AsOf    time.Time `json:"as_of"`
	Windows []struct {
		Start time.Time   `json:"window_start"`
		End   time.Time   `json:"window_end"`
		Count int64       `json:"count"`
		Sum   json.Number `json:"sum_amount"`
	} `json:"windows"`
}

func get(ctx context.Context, url string) (answer openWindows, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	return answer, json.NewDecoder(response.Body).Decode(&answer)
}
