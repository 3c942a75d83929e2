// Command barehttp is the yardstick for reads: a net/http handler with a fixed answer of a read's size.
//
//	barehttp ADDRESS
package main

import (
	"log"
	"net/http"
	"os"
)

var answer = []byte(`{"as_of":"2026-03-14T10:05:01.250Z","watermark":"2023-11-14T22:15:00.000Z","windows":[` +
	`{"key":"user-123456","window_start":"2023-11-14T22:00:00.000Z","window_end":"2023-11-14T23:00:00.000Z",` +
	`"count":1,"sum_amount":123.45,"min_amount":123.45,"max_amount":123.45}]}` + "\n")

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: barehttp ADDRESS")
	}
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // A client that has gone needs no answer.
	})))
}
