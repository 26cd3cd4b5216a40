package plan

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// tally is the size of some rows.
type tally struct {
	jobs, points, evals int
	servers             map[string]bool
	fewest, most        int // GPUs of one server
}

func (t *tally) add(r *Row, curve string) {
	if t.jobs++; t.jobs == 1 {
		t.servers, t.fewest = map[string]bool{}, r.GPUs()
	}
	if !r.EvalOnly {
		t.points += len(r.Conc)
	}
	if r.EvalAllConcs {
		t.evals += len(r.Conc)
	} else if r.RunEval {
		t.evals++
	}
	t.servers[curve] = true
	t.fewest, t.most = min(t.fewest, r.GPUs()), max(t.most, r.GPUs())
}

func (t *tally) String() string {
	gpus := strconv.Itoa(t.most)
	if t.fewest != t.most {
		gpus = fmt.Sprintf("%d-%d", t.fewest, t.most)
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s", t.jobs, t.points, t.evals, len(t.servers), gpus)
}

// WriteTable prints one line for each config of a plan, and their total.
func WriteTable(w io.Writer, rows []Row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CONFIG\tRUNNER\tLOADS\tJOBS\tPOINTS\tEVALS\tSERVERS\tGPUS PER SERVER")
	var total tally
	configs := groupBy(rows, func(r *Row) (string, bool) { return r.Key, true })
	for _, group := range configs {
		var own tally
		var runners, loads []string
		for _, i := range group {
			server := rows[i]
			server.RequirePower = false // an eval job drops it, yet runs the same server
			curve := server.Curve()
			own.add(&server, curve)
			total.add(&server, curve)
			runners, loads = append(runners, server.Runner), append(loads, server.Bucket())
		}
		if runners = distinct(runners); len(runners) > 1 {
			runners[0] += fmt.Sprintf(" +%d", len(runners)-1)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", rows[group[0]].Key, runners[0], strings.Join(distinct(loads), ","), &own)
	}
	if len(configs) != 1 {
		fmt.Fprintf(table, "total of %d configs\t\t\t%s\n", len(configs), &total)
	}
	return table.Flush()
}
