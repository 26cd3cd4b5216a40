// Search compares infersweep's search with doubling ladders, on simulated
// profiles and virtual time, and prints a Markdown table. With --rate it judges
// the points that any tool chose on one simulator. docs/search.md has the method.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"github.com/spf13/pflag"

	"infersweep/internal/curve"
	"infersweep/internal/search"
)

// ladder is a list that doubles from one concurrency to another.
type ladder struct {
	name string
	from int
	to   func(*topology) int
}

// The first two are the commonest ranges in InferenceX's catalog. The last knows what a search has to find out.
var ladders = []ladder{
	{"4 to 64", 4, func(*topology) int { return 64 }},
	{"4 to 256", 4, func(*topology) int { return 256 }},
	{"1 to 256", 1, func(*topology) int { return 256 }},
	{"1 to just past the cliff", 1, func(t *topology) int { return 2*t.cliff - 1 }},
}

// meter measures one topology of a profile at one concurrency.
type meter func(line, conc int) search.Sample

func (l ladder) run(p profile, measure meter) (lines []search.Line, points int) {
	lines = make([]search.Line, len(p))
	for i, t := range p {
		for conc := l.from; conc <= l.to(t); conc *= 2 {
			lines[i].Samples = append(lines[i].Samples, measure(i, conc))
			points++
		}
	}
	return lines, points
}

// runSearch spends points as a sweep does: each topology has a turn on its own
// server, and what is left then goes wherever the whole curve needs it.
func runSearch(p profile, measure meter, points int) []search.Line {
	lines, all := make([]search.Line, len(p)), search.Span{Min: 1, Max: 16384}
	spend := func(budget search.Budget) search.Budget {
		for ; ; budget.Points-- {
			step, wanted := search.Goal{Climb: true, Fill: true}.Within(budget, lines)
			if !wanted {
				return budget
			}
			lines[step.Line].Samples = append(lines[step.Line].Samples, measure(step.Line, step.Conc))
		}
	}
	purse := search.Budget{Points: points - len(p), GPUSeconds: search.Unlimited}
	for i := range lines {
		lines[i] = search.Line{Span: all, Here: all, Samples: []search.Sample{measure(i, search.Start)}}
		purse.Add(spend(purse.Turn(len(p) - i)))
		lines[i].Here = search.Span{}
	}
	for i := range lines {
		lines[i].Here = all
	}
	spend(purse)
	return lines
}

// score is a method's sums over profiles.
type score struct{ points, err, gap, seconds float64 }

func (s *score) add(lines []search.Line, truth curve.Curve) {
	measured := curveOf(lines)
	s.points += float64(len(measured.Points))
	s.err += curveError(measured, truth)
	s.gap += widestGap(measured, truth)
	for _, l := range lines {
		for _, sample := range l.Samples {
			s.seconds += sample.Seconds
		}
	}
}

func compare(profiles []profile, noise float64, random *rand.Rand) {
	percent := 100 / float64(len(profiles))
	pair := func(ladder, search float64) string {
		return fmt.Sprintf("%.1f%% | %.1f%% | %.2f", ladder*percent, search*percent, search/ladder)
	}
	for _, l := range ladders {
		var listed, searched score
		for _, p := range profiles {
			measure := func(line, conc int) search.Sample { return p[line].noisy(conc, noise, random) }
			lines, points := l.run(p, measure)
			listed.add(lines, p.truth())
			searched.add(runSearch(p, measure, points), p.truth())
		}
		fmt.Printf("| %g%% | %s | %.1f | %s | %s | %.2f |\n", 100*noise, l.name, listed.points/float64(len(profiles)),
			pair(listed.err, searched.err), pair(listed.gap, searched.gap), searched.seconds/listed.seconds)
	}
}

// floor is the error of the dense sweep itself, measured with noise.
func floor(profiles []profile, noise float64, random *rand.Rand) (mean float64) {
	for _, p := range profiles {
		measured := p.dense(func(line, conc int) search.Sample { return p[line].noisy(conc, noise, random) })
		mean += curveError(measured, p.truth()) / float64(len(profiles))
	}
	return mean
}

func main() {
	seed := pflag.Uint64("seed", 1, "seed of the profiles and the noise")
	count := pflag.Int("profiles", 20, "profiles to draw")
	noise := pflag.Float64("noise", 0.03, "standard deviation of a measurement")
	rating := pflag.Bool("rate", false, "read a tool's points from standard input, each a line of its speed per user and its seconds of load")
	pflag.Parse()
	if *rating {
		if err := rate(os.Stdin); err != nil {
			log.Fatal(err)
		}
		return
	}
	random, profiles := rand.New(rand.NewPCG(*seed, 0)), make([]profile, *count)
	for i := range profiles {
		profiles[i] = drawProfile(random)
	}
	fmt.Println("| Noise | Ladder | Points | Error: ladder | search | ratio | Widest gap: ladder | search | ratio | Load time, ratio |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	compare(profiles, *noise, random)
	compare(profiles, 0, random)
	fmt.Printf("\nThe dense sweep itself errs by %.1f%% when measured with that noise.\n", 100*floor(profiles, *noise, random))
}
