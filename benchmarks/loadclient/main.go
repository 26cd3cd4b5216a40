//go:build linux

// Loadclient measures load clients against a server that knows its own timing,
// and prints a Markdown row for each run. docs/performance.md has the method.
//
// A client is a shell command. It finds its task in the variables URL, BACKEND,
// ENDPOINT, CONCURRENCY, PROMPTS, INPUT_LEN, OUTPUT_LEN and RATIO, and leaves
// $OUT/result.json with the keys mean_ttft_ms, p99_ttft_ms and mean_tpot_ms.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// cell is one load, and the pace at which the server answers it.
type cell struct {
	chat                 bool
	concurrency, prompts int
	inputLen, outputLen  int
	ratio                float64
	ttft, itl            time.Duration
}

type client struct{ name, command string }

// rig is how runs are made.
type rig struct {
	server               string
	clientCPU, serverCPU int
	tries                int
	timeout              time.Duration
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == "floor" {
		stop()
		err = floor(os.Args[2:])
	} else {
		err = compare(ctx)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context) error {
	var r rig
	var base cell
	pflag.StringVar(&r.server, "server", "", "the reference server's `program`")
	pflag.IntVar(&r.clientCPU, "client-cpu", 0, "the core for the client")
	pflag.IntVar(&r.serverCPU, "server-cpu", 1, "the core for the server and this program")
	pflag.IntVar(&r.tries, "tries", 2, "runs to make while the server keeps falling behind")
	pflag.DurationVar(&r.timeout, "timeout", 10*time.Minute, "the longest that one run may take")
	pflag.IntVar(&base.outputLen, "output-len", 128, "the most tokens in a reply")
	pflag.Float64Var(&base.ratio, "ratio", 0.8, "the range ratio of lengths")
	pflag.DurationVar(&base.ttft, "ttft", 100*time.Millisecond, "the server's time to the first token")
	pflag.DurationVar(&base.itl, "itl", 20*time.Millisecond, "the server's time between tokens")
	waves := pflag.Int("waves", 2, "requests per stream")
	repeat := pflag.Int("repeat", 1, "runs of each client in each cell")
	concurrencies := pflag.IntSlice("concurrency", []int{1, 64, 1024}, "streams")
	inputLens := pflag.IntSlice("input-len", []int{128, 8192}, "the most tokens in a prompt")
	chats := pflag.BoolSlice("chat", []bool{false, true}, "whether to use the chat endpoint")
	specs := pflag.StringArray("client", nil, "`NAME=COMMAND`; may be repeated. $FLOOR is the bare epoll loop, and $FLOOR --nap 1ms one that pauses between polls")
	pflag.Parse()

	var clients []client
	for _, spec := range *specs {
		name, command, ok := strings.Cut(spec, "=")
		if !ok {
			return fmt.Errorf("--client %q: want NAME=COMMAND", spec)
		}
		clients = append(clients, client{name, command})
	}
	if r.server == "" || len(clients) == 0 {
		return errors.New("--server and at least one --client are needed; see --help")
	}
	if err := pinSelf(r.serverCPU); err != nil {
		return err
	}
	fmt.Print(tableHead)
	for _, base.concurrency = range *concurrencies {
		base.prompts = base.concurrency * *waves
		for _, base.inputLen = range *inputLens {
			for _, base.chat = range *chats {
				for i := 0; i < *repeat*len(clients) && ctx.Err() == nil; i++ {
					fmt.Println(r.row(ctx, base, clients[i%len(clients)]))
				}
			}
		}
	}
	return ctx.Err()
}

const tableHead = `| Streams | Prompt | API | Client | µs/chunk, under load | µs/chunk, whole process | TTFT error, mean | p99 | From the wire, mean | p99 | TPOT error | Peak MiB |
|---|---|---|---|---|---|---|---|---|---|---|---|
`

// row runs one client in one cell, again if the server fell behind.
func (r rig) row(ctx context.Context, c cell, who client) string {
	api := "completions"
	if c.chat {
		api = "chat"
	}
	label := fmt.Sprintf("| %d | %d | %s | %s |", c.concurrency, c.inputLen, api, who.name)
	for try := 1; ; try++ {
		run, err := r.run(ctx, c, who)
		if err != nil {
			return fmt.Sprintf("%s failed: %v |", label, err)
		}
		if late := run.truth.Late.P99; late <= 1000*c.itl.Seconds() {
			return label + run.figures()
		} else if try >= r.tries {
			return fmt.Sprintf("%s discarded: the server was %.0f ms late at p99 |", label, late)
		}
	}
}
