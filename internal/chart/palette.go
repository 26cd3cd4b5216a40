package chart

import (
	"hash/fnv"
	"slices"
	"strings"

	"infersweep/internal/curve"
)

// swatch is one colour, for a light and a dark ground, and the chip that owns it.
type swatch struct{ Light, Dark, chip string }

// palette is Okabe and Ito's set for colour-blind readers, then three of Paul Tol's.
var palette = []swatch{
	{"#0072b2", "#3d9be0", "h200"},
	{"#d55e00", "#f0762b", "mi355x"},
	{"#009e73", "#1fc294", "b200"},
	{"#cc79a7", "#e394c0", "mi325x"},
	{"#e69f00", "#f5b82e", "mi300x"},
	{"#56b4e9", "#9fdcff", "h100"},
	{"#332288", "#9a8cf5", "gb200"},
	{"#882255", "#cc5577", "gb300"},
	{"#999933", "#c5c566", "b300"},
}

// plainest counts the swatches at the palette's start that differ most for every reader.
const plainest = 5

// chipOf drops what a runner's label adds to its chip, as in "cluster:b300-nv".
// Any other name is a chip of its own.
func chipOf(hardware string) string {
	hardware = strings.ToLower(hardware)
	chip, _, _ := strings.Cut(hardware[strings.LastIndex(hardware, ":")+1:], "-")
	if ownSwatch(chip) >= 0 {
		return chip
	}
	return hardware
}

func ownSwatch(chip string) int {
	return slices.IndexFunc(palette, func(s swatch) bool { return s.chip == chip })
}

// chipColours gives a well-known chip its own colour. Another gets one from its
// name, so that it too is steady, or the next free one if that is taken.
func chipColours(curves []curve.Curve) map[string]int {
	colours := map[string]int{}
	taken := make([]bool, len(palette))
	var others []string
	for _, c := range curves {
		chip := chipOf(c.Hardware)
		if i := ownSwatch(chip); i >= 0 {
			colours[chip], taken[i] = i, true
		} else {
			others = append(others, chip)
		}
	}
	slices.Sort(others)
	for _, chip := range slices.Compact(others) {
		hash := fnv.New32a()
		hash.Write([]byte(chip))
		i := int(hash.Sum32() % plainest)
		if free := slices.Index(taken, false); taken[i] && free >= 0 {
			i = free
		}
		colours[chip], taken[i] = i, true
	}
	return colours
}

// shapes are markers of about equal weight around the origin, as SVG paths.
// They tell apart the lines of one colour.
var shapes = []string{
	"M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z",
	"M-4-4h8v8h-8z",
	"M0-5.6 5.6 0 0 5.6-5.6 0z",
	"M0-5.6 5.4 4H-5.4z",
	"M0 5.6 5.4-4H-5.4z",
	"M-2-5.2h4v3.2h3.2v4h-3.2v3.2h-4v-3.2h-3.2v-4h3.2z",
}
