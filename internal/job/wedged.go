package job

import (
	"context"
	"fmt"
	"time"
)

// recoveryTime is how long a server may take over one completion after a load that failed.
const recoveryTime = time.Minute

// wedged reports whether a server that the job started, and still has points
// for, gives no more completions. An engine's HTTP process can outlive its
// workers, and every later point would then fail or wait out its stall timeout.
func (j *job) wedged(life context.Context, t *target, on *Spec) bool {
	if t.launched == nil || !j.staysUp(on) {
		return false
	}
	ctx, cancel := context.WithTimeout(life, recoveryTime)
	defer cancel()
	asking := *t // what prove notes of the server is known already
	err := asking.prove(ctx, j.Points[j.next].Load.Chat)
	if err != nil && life.Err() == nil {
		j.emit(Event{Kind: Note, Text: fmt.Sprintf("%s: its server gives no more completions, so a new one takes over: %v", j.Name, err)})
	}
	return err != nil
}
