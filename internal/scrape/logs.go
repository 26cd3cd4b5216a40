package scrape

import (
	"bufio"
	"os"
	"regexp"
	"strconv"
	"strings"

	"infersweep/internal/result"
)

// PoolTokens adds up the sizes of the KV caches that vLLM or SGLang reported in
// their logs when they started. It is nil if none did.
func PoolTokens(logs []string) (total *result.Figure) {
	for _, log := range logs {
		total = plus(total, poolTokens(log))
	}
	return total
}

func poolTokens(log string) (total figure) {
	file, err := os.Open(log)
	if err != nil {
		return nil
	}
	defer file.Close()
	size := regexp.MustCompile(`(?:GPU KV cache size:\s*|max_total_num_tokens=)(\d[\d,]*)`)
	rank, replicas := regexp.MustCompile(`EngineCore_DP\d+|\bDP\d+\b`), regexp.MustCompile(`\bdp_size=(\d+)`)
	byRank, copies := map[string]float64{}, 1.0
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, maxPage); lines.Scan(); {
		line := lines.Text()
		if !strings.Contains(line, "size") && !strings.Contains(line, "max_total_num_tokens") {
			continue
		}
		if match := replicas.FindStringSubmatch(line); match != nil {
			copies, _ = strconv.ParseFloat(match[1], 64) // digits
		}
		if match := size.FindStringSubmatch(line); match != nil {
			byRank[rank.FindString(line)], _ = strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64)
		}
	}
	for _, tokens := range byRank {
		if len(byRank) == 1 {
			tokens *= copies // only the first rank has spoken
		}
		total = plus(total, new(result.Figure(tokens)))
	}
	return total
}
