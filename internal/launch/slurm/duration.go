package slurm

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a time in any of Slurm's forms, in which a lone number is
// minutes. It gives 0 for no limit.
func ParseDuration(text string) (time.Duration, error) {
	if text == "" || strings.EqualFold(text, "infinite") || strings.EqualFold(text, "unlimited") {
		return 0, nil
	}
	fields, units := strings.Split(text, ":"), []time.Duration{time.Hour, time.Minute, time.Second}
	if days, hours, found := strings.Cut(fields[0], "-"); found {
		fields, units = append([]string{days, hours}, fields[1:]...), append([]time.Duration{24 * time.Hour}, units...)
	} else if len(fields) < 3 {
		units = units[1:]
	}
	var total time.Duration
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil || i >= len(units) {
			return 0, fmt.Errorf("%q is no time limit; write minutes, HOURS:MM:SS or DAYS-HOURS", text)
		}
		total += time.Duration(n) * units[i]
	}
	return total, nil
}

// FormatDuration writes a time limit, rounded up to the minute as Slurm does.
func FormatDuration(d time.Duration) string {
	minutes := int((d + time.Minute - 1) / time.Minute)
	return fmt.Sprintf("%d:%02d:00", minutes/60, minutes%60)
}
