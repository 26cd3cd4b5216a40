package deploy

import (
	"maps"
	"strconv"
	"strings"
)

// describeBenchmark fills in the recipe's load. Only sa-bench uses the chat
// template unasked; any other client does so when the server drafts, as a
// draft model accepts too much of raw random tokens.
func (b *builder) describeBenchmark() {
	const saBenchWarmupRate = 250
	own := b.recipe.Benchmark
	load := Benchmark{
		Type: own.Type, ISL: own.ISL, OSL: own.OSL, Concurrencies: own.Concurrencies, Rate: float64(own.Rate),
		PromptsMult: 10, WarmupMult: 2, RangeRatio: 0.8, ChatTemplate: b.recipe.Roles.Generating().Speculation() != nil,
		Tokenizer: own.Tokenizer, TokenizerMode: own.TokenizerMode, Command: own.Command,
	}
	if own.Type == "sa-bench" {
		load.ChatTemplate, load.WarmupRate = true, saBenchWarmupRate
	}
	env := plainMap(own.Env)
	if ratio, err := strconv.ParseFloat(env["RANDOM_RANGE_RATIO"], 64); err == nil {
		load.RangeRatio = ratio
	}
	if chat, err := strconv.ParseBool(env["USE_CHAT_TEMPLATE"]); err == nil {
		load.ChatTemplate = chat
	}
	override(&load.PromptsMult, own.PromptsMult)
	override(&load.WarmupMult, own.WarmupMult)
	override(&load.RangeRatio, own.RangeRatio)
	override(&load.ChatTemplate, own.ChatTemplate)
	override(&load.WarmupRate, (*float64)(own.WarmupRate))
	if inRange := load.RangeRatio >= 0 && load.RangeRatio <= 1; !inRange {
		b.fail(own.At("random_range_ratio"), "", "the range ratio must be from 0 to 1, found %v", load.RangeRatio)
	}
	if own.Command != "" {
		load.Env = b.clientEnv()
	}
	b.Benchmark = load
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

// clientEnv is the environment of a custom benchmark.
func (b *builder) clientEnv() map[string]Text {
	env := maps.Clone(b.jobEnv)
	b.fillEnv(env, b.ClientNode, b.recipe.Environment, b.recipe.Benchmark.Env)
	env["SRT_FRONTEND_HOST"], env["SRT_FRONTEND_PORT"] = hostAddress(b.Ports[b.API].Nodes[0]), b.API.text()
	env["SRTCTL_FRONTEND_TYPE"] = Text(b.Frontend)
	for _, workers := range b.Workers {
		var hosts, addresses []Text
		for _, e := range b.endpointsOf(workers.Role) {
			hosts, addresses = append(hosts, hostAddress(b.Ports[e.port].Nodes[0])), append(addresses, b.address(e.port))
		}
		prefix := "SRT_" + strings.ToUpper(string(workers.Role))
		env[prefix+"_IPS"], env[prefix+"_ENDPOINTS"] = join(hosts, ","), join(addresses, ",")
	}
	var metrics []Text
	for _, port := range b.Metrics {
		metrics = append(metrics, "http://"+b.address(port)+"/metrics")
	}
	env["AIPERF_SERVER_METRICS_URLS"] = join(metrics, ",")
	return env
}

// Replays reports whether the benchmark's command calls one of InferenceX's scripts for agent traces.
func (b Benchmark) Replays() bool {
	return strings.Contains(b.Command, "/agentic_srt.sh") || strings.Contains(b.Command, "/srt_agentic.sh")
}
