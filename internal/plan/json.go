package plan

import (
	"bytes"
	"encoding/json"

	"infersweep/internal/catalog"
	"infersweep/internal/yamldoc"
)

// form is one of upstream's two ways to print a row.
type form bool

const (
	asGenerated form = false // nulls as the master wrote them
	asValidated form = true  // defaults filled in and nulls dropped, as in a changelog's plan
)

type plainRow Row

// wireRow shadows the fields whose presence or type depends on the row's shape.
// A nil in any of them leaves the key out.
type wireRow struct {
	*plainRow
	Conc             any         `json:"conc,omitzero"`
	DPAttn           any         `json:"dp-attn,omitzero"`
	Disagg           any         `json:"disagg,omitzero"`
	Prefill          *wireWorker `json:"prefill,omitzero"`
	Decode           *wireWorker `json:"decode,omitzero"`
	KVOffloadBackend any         `json:"kv-offload-backend,omitzero"`
	RunEval          any         `json:"run-eval,omitzero"`
	EvalOnly         any         `json:"eval-only,omitzero"`
	EvalAllConcs     any         `json:"eval-all-concs,omitzero"`
	EvalSuite        any         `json:"eval-suite,omitzero"`
}

type wireWorker struct {
	*catalog.Worker
	Hardware any `json:"hardware,omitzero"`
	Settings any `json:"additional-settings,omitzero"`
}

var null = json.RawMessage("null")

func when[T any](present bool, value T) any {
	if present {
		return value
	}
	return nil
}

func (r *Row) wire(f form) wireRow {
	multi, fixed, filled := r.Multinode(), !r.Agentic(), bool(f)
	w := wireRow{
		plainRow:         (*plainRow)(r),
		Conc:             when(r.Conc != nil, r.Conc),
		DPAttn:           when(!multi, r.DPAttn),
		Disagg:           when(multi || fixed, r.Disagg),
		KVOffloadBackend: when(r.KVOffloadBackend != nil, r.KVOffloadBackend),
		RunEval:          when(r.RunEval || r.considered || fixed, r.RunEval),
		EvalOnly:         when(r.EvalOnly || filled && fixed, r.EvalOnly),
		EvalAllConcs:     when(r.EvalAllConcs || filled && fixed && multi, r.EvalAllConcs),
		EvalSuite:        when(r.EvalFramework != "", r.EvalSuite),
	}
	if multi {
		w.Prefill, w.Decode = wireWorkerOf(r.Prefill, f), wireWorkerOf(r.Decode, f)
	} else if len(r.Conc) == 1 {
		w.Conc = r.Conc[0]
	}
	if backend := r.KVOffloadBackend; backend != nil && !filled && writtenNull(backend.Source, "version") {
		w.KVOffloadBackend = map[string]any{"name": backend.Name, "version": nil}
	}
	return w
}

func wireWorkerOf(worker *catalog.Worker, f form) *wireWorker {
	w := &wireWorker{worker, when(worker.Hardware != "", worker.Hardware), when(worker.Settings != nil, worker.Settings)}
	if writtenNull(worker.Source, "hardware") {
		w.Hardware = when(f == asGenerated, null)
	}
	if writtenNull(worker.Source, "additional-settings") {
		w.Settings = when(f == asGenerated, null)
	} else if worker.Settings == nil {
		w.Settings = when(f == asValidated, []string{})
	}
	return w
}

func writtenNull(in yamldoc.Source, key string) bool { return in.Node.Get(key) != nil && !in.Has(key) }

func wireRows(rows []Row, f form) []wireRow {
	wired := make([]wireRow, len(rows))
	for i := range rows {
		wired[i] = rows[i].wire(f)
	}
	return wired
}

// Printable is rows as a value that encodes like []Row, only faster, and is never null.
func Printable(rows []Row) any { return wireRows(rows, asGenerated) }

// MarshalJSON prints the row as upstream's generator does.
func (r Row) MarshalJSON() ([]byte, error) { return json.Marshal(r.wire(asGenerated)) }

// UnmarshalJSON reads a row in either of upstream's forms.
func (r *Row) UnmarshalJSON(data []byte) error {
	read := struct {
		*plainRow
		Conc    concList `json:"conc"`
		RunEval *bool    `json:"run-eval"`
	}{plainRow: (*plainRow)(r)}
	err := json.Unmarshal(data, &read)
	r.Conc = read.Conc
	r.considered, r.RunEval = read.RunEval != nil, read.RunEval != nil && *read.RunEval
	return err
}

// concList reads a list of integers or a single one.
type concList []int

func (c *concList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]int)(c))
	}
	*c = make(concList, 1)
	return json.Unmarshal(data, &(*c)[0])
}

// marshal encodes a value of this package, all of which can be encoded.
func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
