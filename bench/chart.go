package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws events per CPU-second for the rows that have peers, as SVG bars on one linear scale.
func (r results) chart() string {
	const width, barsAt, longestBar, lineHeight = 720, 130, 490, 24
	colours := map[string]string{tidemark: "#0b6e8f", bare: "#c3c9cf", flink: "#78828c", streams: "#78828c"}

	var greatest float64
	for _, row := range comparedRows {
		for _, contender := range contenders {
			if rate := r.median(row+"/"+contender, perCPUSecond); rate > greatest {
				greatest = rate
			}
		}
	}

	var body strings.Builder
	y := 28
	fmt.Fprintf(&body, `<text x="16" y="%d" font-size="16" font-weight="bold">Events per CPU-second (more is better)</text>`+"\n", y)
	for _, row := range comparedRows {
		y += lineHeight * 3 / 2
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y, titles[row])
		for _, contender := range slices.Concat([]string{tidemark}, contenders[:len(contenders)-1]) {
			rate := r.median(row+"/"+contender, perCPUSecond)
			if math.IsNaN(rate) {
				continue
			}
			y += lineHeight
			length := max(1, int(longestBar*rate/greatest))
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barsAt-8, y, titles[contender])
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/>`, barsAt, y-14, length, colours[contender])
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`+"\n", barsAt+length+6, y, number(rate))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1b1f23">
<title>Events per CPU-second of each contender</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%[3]s</svg>
`, width, y+lineHeight, body.String())
}
