package sweep

import (
	"context"

	"infersweep/internal/bench"
	"infersweep/internal/diag"
	"infersweep/internal/tokenizer"
)

// checkTokenizer opens the files that the user chose, since each point would
// otherwise find them wanting only after its server has loaded.
func (p *Planner) checkTokenizer(ctx context.Context) {
	name := p.Load.Tokenizer
	if name == "" || name == bench.TokenizerBuiltin || name == bench.TokenizerServer {
		return
	}
	if _, err := tokenizer.Open(ctx, name); err != nil {
		p.add(diag.Finding{Rule: RuleCannotRun, Severity: diag.Error, Message: "--tokenizer: " + err.Error()})
	}
}
