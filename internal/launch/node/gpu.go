package node

import (
	"bytes"
	"context"
	"encoding/csv"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// gpuTools print a CSV table of the machine's GPUs, with a header.
var gpuTools = []struct {
	argv []string
	name string // the column that holds a GPU's name
}{
	{[]string{"nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv"}, "name"},
	{[]string{"amd-smi", "static", "--asic", "--csv"}, "market_name"},
}

// listGPUs names the GPUs that a mask admits, by index or UUID; all of them
// where it is empty or the tool numbers them otherwise.
func listGPUs(ctx context.Context, mask []string) []string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, tool := range gpuTools {
		out, err := exec.CommandContext(ctx, tool.argv[0], tool.argv[1:]...).Output()
		if err != nil {
			continue
		}
		table := csv.NewReader(bytes.NewReader(out))
		table.TrimLeadingSpace = true
		rows, err := table.ReadAll()
		if err != nil || len(rows) < 2 || !slices.Contains(rows[0], tool.name) {
			continue
		}
		var all, admitted []string
		for _, row := range rows[1:] {
			name := row[slices.Index(rows[0], tool.name)]
			all = append(all, name)
			if slices.Contains(mask, row[0]) || len(row) > 1 && slices.Contains(mask, row[1]) {
				admitted = append(admitted, name)
			}
		}
		if len(mask) > 0 && len(admitted) == len(mask) {
			return admitted
		}
		return all
	}
	return nil
}

var dataCentreChip = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:(?:gb|gh|vr|[abhltv])\d{1,3}[sg]?|mi\d{2,3}[a-z]?)\b`)
})

// Chip shortens a GPU's own name, or a cluster's, to the key that results use:
// "NVIDIA H100 80GB HBM3" and "h100-east" are both "h100". It reports false
// for a name that holds no data-centre chip; the key is then the whole name
// without its vendor.
func Chip(name string) (key string, known bool) {
	name = strings.ReplaceAll(strings.ToLower(name), "_", " ")
	if strings.Contains(name, "rtx pro 6000") || strings.Contains(name, "rtx6000pro") {
		return "rtx6000pro", true
	}
	if key := dataCentreChip().FindString(name); key != "" {
		return key, true
	}
	words := slices.DeleteFunc(strings.Fields(name), func(word string) bool {
		return slices.Contains([]string{"nvidia", "geforce", "amd", "radeon"}, word)
	})
	return strings.Join(words, ""), false
}
