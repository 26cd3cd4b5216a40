package recipe

import (
	"strings"

	"infersweep/internal/diag"
)

// Speculation is how a role drafts tokens.
type Speculation struct {
	Pos         diag.Pos
	Method      string // in lower case: mtp, eagle, eagle3, nextn, dspark...; may be empty
	DraftLength int    // 0 if not given
	DraftModel  string
	DraftSample string // greedy or probabilistic, where the recipe or the engine says
	// Config is vLLM's speculative-config or TensorRT-LLM's speculative_config.
	Config Args
}

// Speculation reads the role's settings, and returns nil if it does not draft.
func (r *Role) Speculation() *Speculation {
	a := r.Args
	var key string
	var s Speculation
	switch r.Engine.Type {
	case VLLM, Sim:
		key, s.Config = "speculative-config", a.Object("speculative-config")
		s.Method, s.DraftLength = s.Config.Text("method"), s.Config.Int("num-speculative-tokens")
		s.DraftModel, s.DraftSample = s.Config.Text("model"), s.Config.Text("draft-sample-method")
	case TRTLLM:
		key, s.Config = "speculative-config", a.Object("speculative-config")
		s.Method, s.DraftLength = s.Config.Text("decoding-type"), s.Config.Int("max-draft-len", "num-nextn-predict-layers")
		s.DraftModel = s.Config.Text("speculative-model", "speculative-model-dir")
	case SGLang, TokenSpeed:
		key = FlagName(a.Find("speculative-algorithm", "speculative-algo").Key)
		s.Method, s.DraftModel = a.Text(key), a.Text("speculative-draft-model-path")
		s.DraftLength = sglangDraftLength(a, strings.ToLower(s.Method))
	case Atom:
		key = "method"
		s.Method, s.DraftLength, s.DraftModel = a.Text(key), a.Int("num-speculative-tokens"), a.Text("draft-model")
		if strings.EqualFold(s.Method, "dspark") {
			s.DraftSample = "probabilistic"
		}
	case TileRT:
		if key = "with-mtp"; !a.Bool(key) {
			return nil
		}
		s.Method, s.DraftLength = "mtp", a.Int("num-mtp")
	case LlamaCpp:
		key = FlagName(a.Find("spec-type", "spec-draft-model", "model-draft", "spec-draft-hf").Key)
		s.Method, s.DraftLength = a.Text("spec-type"), a.Int("spec-draft-n-max")
	}
	setting := a.Find(key)
	if s.Pos, s.Method = setting.Pos, strings.ToLower(s.Method); setting.Value == nil || s.Method == "none" {
		return nil
	}
	return &s
}

func sglangDraftLength(a Args, method string) int {
	switch method {
	case "dspark":
		return a.Int("speculative-dspark-block-size")
	case "dflash":
		return max(a.Int("speculative-num-draft-tokens")-1, 0)
	default:
		return a.Int("speculative-num-steps")
	}
}
