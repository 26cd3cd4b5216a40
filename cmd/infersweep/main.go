// Command infersweep benchmarks LLM inference: it plans, launches, loads and
// charts the configs of an InferenceX catalog.
package main

import (
	"os"

	"infersweep/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
