package main

import (
	"fmt"
	"math"
	"strings"
)

// chart draws events per CPU-second for the rows that have peers, as SVG bars on one linear scale.
func (r results) chart() string {
	const width, barsAt, longestBar, lineHeight = 720, 130, 400, 20
	colours := map[string]string{tidemark: "#0b6e8f", bare: "#c3c9cf", flink: "#78828c", streams: "#78828c"}
	order := []string{tidemark, flink, streams, bare}

	var fastest float64
	for _, row := range chartedRows {
		for _, contender := range order {
			if rate := r.median(row+"/"+contender, perCPUSecond); rate > fastest {
				fastest = rate
			}
		}
	}

	var body strings.Builder
	y := 28
	fmt.Fprintf(&body, `<text x="16" y="%d" font-size="16" font-weight="bold">Events per CPU-second (more is better)</text>`+"\n", y)
	for _, row := range chartedRows {
		y += lineHeight / 2
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y+lineHeight, titles[row])
		for _, contender := range order {
			rate := r.median(row+"/"+contender, perCPUSecond)
			if math.IsNaN(rate) {
				continue
			}
			y += lineHeight
			length := max(1, int(longestBar*rate/fastest))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="16" fill="%s"/>`, barsAt, y-13, length, colours[contender])
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s %s</text>`+"\n", barsAt+length+6, y, titles[contender], number(rate))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1b1f23">
<title>Events per CPU-second of each contender</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%[3]s</svg>
`, width, y+lineHeight, body.String())
}
