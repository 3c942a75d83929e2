#!/usr/bin/env bash
# Prints sample orders as "key<TAB>JSON", about 20 a second: orders.sh [COUNT]
# They are up to 2 s out of order. One in 100 is 30 s old, and one in 150 has no time.
set -eu

regions=(africa americas asia europe)
for ((n = 1; n <= ${1:-n}; n++)); do
	ts=$(($(date +%s) * 1000 - RANDOM % 2000))
	if ((n % 100 == 0)); then ts=$((ts - 30000)); fi
	if ((n % 150 == 0)); then ts=null; fi
	printf 'order-%d\t{"ts":%s,"region":"%s","amount":%d.%02d}\n' \
		"$n" "$ts" "${regions[RANDOM % 4]}" $((RANDOM % 200)) $((RANDOM % 100))
	sleep 0.05
done
