package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

const modelsFile = "MODELS.md"

// modelTable is the support matrix: the "Active scenarios" cell of each prefix.
type modelTable struct{ active map[string]string }

// readModels returns nil if the tree has no such table.
func readModels(files *reach.Files) *modelTable {
	text, _ := files.Text(modelsFile) // it is optional, and loading reports one that cannot be read
	var table *modelTable
	prefixColumn, activeColumn := -1, -1
	for line := range strings.Lines(text) {
		cells := tableCells(line)
		switch {
		case cells == nil:
			prefixColumn, activeColumn = -1, -1
		case min(prefixColumn, activeColumn) < 0:
			prefixColumn, activeColumn = column(cells, "Prefix"), column(cells, "Active scenarios")
			if table == nil && min(prefixColumn, activeColumn) >= 0 {
				table = &modelTable{map[string]string{}}
			}
		case max(prefixColumn, activeColumn) < len(cells):
			for prefix := range strings.FieldsFuncSeq(cells[prefixColumn], func(r rune) bool { return strings.ContainsRune("`,;/*<>[]() ", r) }) {
				table.active[prefix] += cells[activeColumn]
			}
		}
	}
	return table
}

// tableCells splits a row of a Markdown table, and returns nil for any other line.
func tableCells(line string) []string {
	line = strings.TrimSpace(strings.ReplaceAll(line, `\|`, "/"))
	if !strings.Contains(line, "|") {
		return nil
	}
	cells := strings.Split(strings.TrimPrefix(line, "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.Join(strings.Fields(cell), " ")
	}
	return cells
}

func column(cells []string, heading string) int {
	return slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(strings.Trim(cell, "*"), heading) })
}

func unknownModel(p *pass, c *reach.Config) {
	table := p.models()
	if table == nil {
		return
	}
	if _, listed := table.active[c.ModelPrefix]; !listed {
		hint := "add a row to the table in " + modelsFile
		if near := diag.Nearest(c.ModelPrefix, slices.Sorted(maps.Keys(table.active))); near != "" {
			hint += fmt.Sprintf(", or use %q", near)
		}
		p.report(c.Key, c.At("model-prefix"), hint, "the model prefix %s is not in %s", c.ModelPrefix, modelsFile)
	}
}

func deprecatedModel(p *pass, c *reach.Config) {
	table := p.models()
	if table == nil {
		return
	}
	active, listed := table.active[c.ModelPrefix]
	for block := range c.Blocks() {
		if name := scenarioTitle(block); listed && !mentions(strings.ToLower(active), strings.ToLower(name)) {
			active, _, _ := strings.Cut(active, " (")
			p.report(c.Key, block.Pos(), fmt.Sprintf("remove the block, or add the scenario in %s, which has %q", modelsFile, active),
				"%s is not an active scenario of %s", name, c.ModelPrefix)
		}
	}
}

// scenarioTitle is a block's name in MODELS.md.
func scenarioTitle(b *catalog.Block) string {
	switch {
	case b.Agentic():
		return "Agentic coding"
	case b.ISL%1024 == 0 && b.OSL%1024 == 0:
		return fmt.Sprintf("%dk%dk", b.ISL/1024, b.OSL/1024)
	default:
		return catalog.SeqName(b.ISL, b.OSL)
	}
}

// mentions reports whether text holds part, other than inside a longer number.
func mentions(text, part string) bool {
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && '0' <= text[i] && text[i] <= '9' }
	continues := func(i, step int) bool { return isDigit(i) || isDigit(i+step) && text[i] == '.' }
	for from := 0; ; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			return false
		}
		if from += i; !continues(from-1, -1) && !continues(from+len(part), 1) {
			return true
		}
		from++
	}
}
