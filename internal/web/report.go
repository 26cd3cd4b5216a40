// Package web writes curves as HTML.
package web

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
	"sync"

	"infersweep/internal/chart"
	"infersweep/internal/curve"
)

//go:embed report.tmpl
var reportSource string

var reportTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{"svg": inlineSVG}).Parse(reportSource))
})

// WriteReport writes one page with a chart and tables for each model and
// sequence length. The page needs no other file and makes no request.
func WriteReport(w io.Writer, title string, curves []curve.Curve) error {
	return reportTemplate().Execute(w, struct {
		Title  string
		Panels []chart.Panel
	}{chart.Printable(title), chart.Panels(curves)})
}

// inlineSVG can vouch for its markup, as the chart's own template escaped it.
func inlineSVG(p chart.Panel) (template.HTML, error) {
	var svg strings.Builder
	err := chart.WriteSVG(&svg, p)
	return template.HTML(svg.String()), err
}
