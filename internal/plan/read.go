package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// MaxBytes is the size of the largest plan that ReadRows reads.
const MaxBytes = 64 << 20

// ReadRows reads the JSON of any plan command, ours or upstream's; file names
// it in findings. A changelog's plan gives its rows in the order of Changes.Rows.
func ReadRows(file string, in io.Reader) ([]Row, error) {
	data, err := io.ReadAll(io.LimitReader(in, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	pos := diag.Pos{File: file}
	if len(data) > MaxBytes {
		return nil, diag.List{yamldoc.Invalid(pos, "", "the plan is larger than %d MiB", MaxBytes>>20)}
	}
	rows, err := decodeRows(yamldoc.Text(data))
	if err != nil {
		return nil, diag.List{yamldoc.Invalid(pos, "give the JSON that a plan command printed", "this is not a plan: %v", err)}
	}
	var findings diag.List
	for i := range rows {
		rows[i].Pos = pos
		if lacks := rows[i].lacks(); lacks != nil {
			findings = append(findings, yamldoc.Invalid(pos, "", "row %d lacks a valid %s", i+1, strings.Join(lacks, ", ")))
		}
	}
	return rows, findings.Err()
}

func decodeRows(data []byte) (rows []Row, err error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		return rows, plainly(json.Unmarshal(data, &rows), data)
	}
	var changes Changes
	if err := json.Unmarshal(data, &changes); err != nil {
		return nil, plainly(err, data)
	}
	if changes.SingleNode == nil && changes.MultiNode == nil {
		return nil, errors.New("it is neither a list of rows nor a map with single_node and multi_node")
	}
	return changes.Rows(), nil
}

// plainly rewords encoding/json's errors, which speak of offsets and Go types.
func plainly(err error, data []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fmt.Errorf("a JSON %s is not valid for %s", wrong.Value, cmp.Or(field, "a row or its conc"))
	}
	return err
}

// lacks names the fields without which the row cannot run.
func (r *Row) lacks() (fields []string) {
	need := func(present bool, field string) {
		if !present {
			fields = append(fields, field)
		}
	}
	sized := func(p catalog.Parallelism) bool { return min(p.TP, p.PP, p.PCPSize, p.DCPSize, p.EP) > 0 }
	need(r.Model != "", "model")
	need(r.Framework != "", "framework")
	need(r.Runner != "", "runner")
	need(len(r.Conc) > 0 && r.lowest() > 0, "conc")
	need(r.Agentic() || r.ISL > 0 && r.OSL > 0, "isl and osl")
	if r.Multinode() {
		need(sized(r.Prefill.Parallelism), "prefill")
		need(r.Decode != nil && sized(r.Decode.Parallelism), "decode")
	} else {
		need(sized(r.Parallelism), "tp, pp, dcp-size, pcp-size and ep")
	}
	return fields
}

// Identify gives rows that were read back the key and place of the first point
// of the catalog that yields them. Other rows stay as they are.
func Identify(cat *catalog.Catalog, rows []Row) {
	// Flags change a row's runner and ep, and an eval job drops require-power.
	signature := func(r Row, exact bool) string {
		if r.RequirePower = false; !exact {
			r.Runner, r.EP = "", 0
		}
		return string(marshal(r.curve().wire(asValidated)))
	}
	planned := newPlanner(cat).configRows(cat.Configs, Filter{})
	for _, exact := range []bool{false, true} {
		origins := map[string][]*Row{}
		for i := range planned {
			key := signature(planned[i], exact)
			origins[key] = append(origins[key], &planned[i])
		}
		for i := range rows {
			if found := origins[signature(rows[i], exact)]; found != nil {
				listing := slices.IndexFunc(found, func(r *Row) bool { return slices.Contains(r.Conc, rows[i].Conc[0]) })
				origin := found[max(listing, 0)]
				rows[i].Key, rows[i].Pos, rows[i].Point = origin.Key, origin.Pos, origin.Point
			}
		}
	}
}
