package job

import (
	"strings"

	"infersweep/internal/bench"
)

// Event tells whoever follows a job what it is doing. It is plain data, like Spec.
type Event struct {
	Kind     Kind           `json:"kind"`
	Point    int            `json:"point,omitempty"` // index into Spec.Points
	Progress bench.Progress `json:"progress,omitzero"`
	Text     string         `json:"text,omitempty"`
	Seconds  float64        `json:"seconds,omitempty"`
	// Node is the machine to blame for the error of an Ended event, if one is.
	Node string `json:"node,omitempty"`
	// Extra takes the place of Point for a point that the job has added.
	Extra *Point `json:"extra,omitempty"`
}

// Kind is the sort of an Event, and says which of its fields are set.
type Kind string

// The kinds, in the order in which they first occur.
const (
	Waiting   Kind = "waiting"   // Text says what for, such as a queue
	Starting  Kind = "starting"  // a server; Text is the folder of its logs
	Ready     Kind = "ready"     // after Seconds
	Loading   Kind = "loading"   // Point has got as far as Progress
	Committed Kind = "committed" // Point's folder is whole
	Skipped   Kind = "skipped"   // Point will not be measured; Text says why
	Adding    Kind = "adding"    // Extra will be measured
	Added     Kind = "added"     // Extra's folder is whole, or Text says why it was skipped
	Retrying  Kind = "retrying"  // after the fault of the infrastructure in Text
	Released  Kind = "released"  // the GPUs, after Seconds
	Note      Kind = "note"      // Text is for the user
	Ended     Kind = "ended"     // only from Serve; Text is Run's error, if any
)

// notes turns the load client's remarks into events.
type notes func(Event)

func (emit notes) Write(line []byte) (int, error) {
	emit(Event{Kind: Note, Text: strings.TrimSpace(string(line))})
	return len(line), nil
}
