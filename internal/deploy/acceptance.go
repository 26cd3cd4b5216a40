package deploy

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// Where each engine is told to accept drafts at a fixed rate, whatever the model says.
const (
	vllmLength       = "synthetic_acceptance_length"
	vllmMethod       = "rejection_sample_method"
	sglangLength     = "SGLANG_SIMULATE_ACC_LEN"
	sglangMethod     = "SGLANG_SIMULATE_ACC_METHOD"
	sglangTokens     = "SGLANG_SIMULATE_ACC_TOKEN_MODE"
	trtllmAccepted   = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS" // counts drafts only, so one less
	tilertLength     = "TILERT_SIMULATE_ACC_LEN"
	tilertMethod     = "TILERT_SIMULATE_ACC_METHOD"
	atomLength       = "spec-decode-acceptance-length"
	atomRate         = "spec-decode-acceptance-rate"
	tokenSpeedLength = "synthetic-acceptance-length"
)

// forcedAcceptance reads the acceptance length that the generating role is held to, or 0.
func forcedAcceptance(r *recipe.Recipe) float64 {
	role := r.Roles.Generating()
	spec := role.Speculation()
	if spec == nil {
		return 0
	}
	env := plainMap(slices.Concat(role.Env, r.Environment))
	if accepted, err := strconv.ParseFloat(env[trtllmAccepted], 64); err == nil && accepted > 0 && !math.IsInf(accepted, 0) {
		return math.Round((accepted+1)*1e5) / 1e5
	}
	text := cmp.Or(spec.Config.Text(recipe.FlagName(vllmLength)), env[sglangLength], env[tilertLength], role.Args.Text(atomLength, tokenSpeedLength))
	if length, err := strconv.ParseFloat(text, 64); err == nil && length > 0 && !math.IsInf(length, 0) {
		return length
	}
	return 0
}

// forceAcceptance removes whatever acceptance the recipe forces, and forces
// length instead in each role that drafts, unless it is 0.
func (b *builder) forceAcceptance(length float64) {
	stale := func(item yamldoc.Item[yamldoc.Scalar]) bool {
		return slices.Contains([]string{sglangLength, sglangMethod, sglangTokens, trtllmAccepted, tilertLength, tilertMethod}, item.Key)
	}
	b.recipe.Environment = slices.DeleteFunc(b.recipe.Environment, stale)
	for _, role := range b.recipe.Roles.All() {
		role.Env = slices.DeleteFunc(role.Env, stale)
		role.Args = set(set(set(role.Args, atomLength, nil), atomRate, nil), tokenSpeedLength, nil)
		spec := role.Speculation()
		if spec == nil {
			continue
		}
		if role.Engine.Type == recipe.VLLM && (spec.Config.Text(recipe.FlagName(vllmMethod)) == "synthetic" || spec.Config.Text(recipe.FlagName(vllmLength)) != "") {
			spec.Config = set(set(spec.Config, vllmLength, nil), vllmMethod, scalar(yamldoc.String, "block"))
			role.Args = set(role.Args, "speculative-config", object(spec.Config))
		}
		// Beside TileRT, vLLM only prefills, and its first token and draft cache must be real.
		if length > 0 && role.Engine.Type == b.recipe.Roles.Generating().Engine.Type {
			b.force(role, spec, length)
		}
	}
}

func (b *builder) force(role *recipe.Role, spec *recipe.Speculation, length float64) {
	text := strconv.FormatFloat(length, 'g', 6, 64)
	value := scalar(yamldoc.Float, shortFloat(length))
	setEnv := func(pairs ...string) {
		for pair := range slices.Chunk(pairs, 2) {
			role.Env = append(role.Env, yamldoc.Item[yamldoc.Scalar]{Key: pair[0], Value: yamldoc.Scalar(pair[1])})
		}
	}
	switch role.Engine.Type {
	case recipe.VLLM:
		if spec.Config.Bool("enable-adaptive-verification") {
			b.fail(spec.Pos, "turn it off", "an acceptance length cannot be forced with enable_adaptive_verification")
		}
		config := set(set(spec.Config, vllmMethod, scalar(yamldoc.String, "synthetic")), vllmLength, value)
		role.Args = set(role.Args, "speculative-config", object(config))
	case recipe.SGLang:
		setEnv(sglangLength, text, sglangMethod, "match-expected", sglangTokens, "real-draft-token")
	case recipe.TRTLLM:
		setEnv(trtllmAccepted, strconv.FormatFloat(length-1, 'g', 6, 64))
	case recipe.TileRT:
		setEnv(tilertLength, text, tilertMethod, "match-expected")
	case recipe.Atom:
		role.Args = set(role.Args, atomLength, value)
	case recipe.TokenSpeed:
		role.Args = set(set(role.Args, tokenSpeedLength, value), "sampling-backend", scalar(yamldoc.String, "greedy"))
	default:
		b.fail(spec.Pos, "", "the engine %s cannot be held to an acceptance length", role.Engine.Type)
	}
}
