package chart

import (
	_ "embed"
	"html/template"
	"io"
	"strconv"
	"sync"
)

//go:embed svg.tmpl
var svgSource string

var svgTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("svg").Funcs(template.FuncMap{
		"px":  func(v float64) string { return strconv.FormatFloat(v, 'f', 1, 64) },
		"mid": func(a, b float64) float64 { return (a + b) / 2 },
	}).Parse(svgSource))
})

// WriteSVG writes one SVG with the panels above one another. It stands alone or
// inside an HTML page, follows the reader's light or dark setting, and has no script.
func WriteSVG(w io.Writer, panels ...Panel) error {
	sheet := struct {
		Width, Height float64
		Palette       []swatch
		Drawings      []*drawing
	}{Width: drawingWidth, Palette: palette}
	for _, p := range panels {
		d := layOut(p, sheet.Height)
		sheet.Drawings = append(sheet.Drawings, d)
		sheet.Height += d.Height
	}
	return svgTemplate().Execute(w, sheet)
}
