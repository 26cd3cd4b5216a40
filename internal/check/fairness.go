package check

import (
	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

func chatTemplateMissing(p *pass, row *reach.Row) {
	if row.Block.Agentic() || !row.Drafts() {
		return
	}
	const fault = "a drafting row sends prompts without the chat template, which skews acceptance"
	for _, v := range row.Variants() {
		if use := v.Benchmark.ChatTemplate; use != nil && !*use {
			p.report(row.Config.Key, v.Benchmark.At("use_chat_template"), "set use_chat_template: true", fault)
		}
	}
	if row.Config.Multinode || !runsScript(row) {
		return
	}
	pos := diag.Pos{File: row.Scripts[0].Path}
	for _, script := range row.Scripts {
		if script.HasFlag("use-chat-template") || script.HasFlag("dsv4") {
			return
		}
	}
	if calls := row.Scripts[0].Find("run_benchmark_serving"); calls != nil {
		pos.Line = calls[0].Line
	}
	p.report(row.Config.Key, pos, "pass --use-chat-template to the benchmark client", fault)
}

func architectureOverride(p *pass, row *reach.Row) {
	for _, v := range rowValues(row, "hf-overrides", "json-model-override-args") {
		if v.text != "" {
			p.report(row.Config.Key, v.pos, "remove it, or have a reviewer confirm that it skips none of the model's work",
				"%s changes the model's configuration: %s", v.name, v.text)
		}
	}
}

func draftPrecision(p *pass, row *reach.Row) {
	if !row.Drafts() {
		return
	}
	const fp8Head = "SGLANG_NVFP4_CKPT_FP8_NEXTN_MOE"
	for _, v := range rowValues(row, fp8Head, "speculative-draft-model-quantization") {
		lowered := v.text != "unquant" && v.text != "" && !v.isComputed()
		if v.name == fp8Head {
			lowered = isOn(v.text)
		}
		if lowered {
			p.report(row.Config.Key, v.pos, "remove it: the draft model runs as it was published",
				"%s is %s, which lowers the draft model's precision", v.name, v.text)
		}
	}
}
