package result

import "slices"

// MarkKind names a way in which a result is less than a plain measurement.
type MarkKind string

// The marks that a measurement can carry.
const (
	// MarkSimulated: the server was a simulator.
	MarkSimulated MarkKind = "simulated"
	// MarkPartial: the run ended before all its requests did.
	MarkPartial MarkKind = "partial"
	// MarkClientLimited: the load client, not the server, may have set the figures.
	MarkClientLimited MarkKind = "client-limited"
	// MarkImported: another program's client measured it.
	MarkImported MarkKind = "imported"
	// MarkPromptDrift: the server counted the prompts differently from the client.
	MarkPromptDrift MarkKind = "prompt-drift"
	// MarkEstimatedTokens: some token counts are not the server's or the model's own.
	MarkEstimatedTokens MarkKind = "estimated-tokens"
	// MarkNonStandard: a replay that InferenceX would not accept as a submission.
	MarkNonStandard MarkKind = "non-standard"
)

// Mark is a caveat that is shown wherever its result is.
type Mark struct {
	Kind MarkKind `json:"kind"`
	// Reason is one clause for a person, with the figures that led to the mark.
	Reason string `json:"reason"`
}

func (m Mark) String() string { return string(m.Kind) + ": " + m.Reason }

// Marks are the caveats of one result.
type Marks []Mark

// Add adds a mark, or a further reason to the one of that kind.
func (ms *Marks) Add(kind MarkKind, reason string) {
	if i := slices.IndexFunc(*ms, func(m Mark) bool { return m.Kind == kind }); i >= 0 {
		(*ms)[i].Reason += "; " + reason
	} else {
		*ms = append(*ms, Mark{kind, reason})
	}
}

// Has reports whether one of the marks is of that kind.
func (ms Marks) Has(kind MarkKind) bool {
	return slices.ContainsFunc(ms, func(m Mark) bool { return m.Kind == kind })
}
