package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/learning"
	"github.com/scopememory/scopememory/internal/wording"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

const (
	chartedSessions = 5000
	chartedDays     = 14
	rankedBars      = 5
	// The columns stand on plotBase, and are at most plotHeight tall. Both are in pixels.
	plotBase, plotHeight = 104, 84
)

var chartsPage = page("charts.html")

type chartsView struct {
	Sessions, Imported int
	Charts             []chart
}

// chart is one measure: in all, for each day, and where it is largest.
type chart struct {
	Title, Figure, Caption, Tone string
	Columns                      []dayColumn
	RankedBy                     string
	Bars                         []bar
}

// dayColumn has X as a percentage of the chart's width, so that the chart stretches and its text does not.
type dayColumn struct {
	Day, Text      string
	X, Y, Height   float64
	Peak, ShowsDay bool
}

type bar struct {
	Name, Text string
	Percent    float64
	value      float64
}

// measure is how a chart reads and writes its figure.
type measure struct {
	of     func(*recipes.Figures) float64
	format func(float64) string
}

func percent(value float64) string { return fmt.Sprintf("%.0f%%", value) }
func whole(value float64) string   { return fmt.Sprintf("%.0f", value) }

func seconds(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.1fs", value)
	}
	return rules.Duration(time.Duration(value) * time.Second).String()
}

func share(part, all int) float64 { return 100 * float64(part) / float64(max(all, 1)) }

func (v *Visit) charts() error {
	teams, err := v.chosenTeams()
	if err != nil {
		return err
	}
	view, err := v.console.figures.get(v, strings.Join(teams, "\n"), v.app.Ledger.Head().Seq, func(ctx context.Context) (chartsView, error) {
		return chartsOf(ctx, v.app.Store, v.Main.Policy, teams)
	})
	if err != nil {
		return err
	}
	return v.Render(chartsPage, "Charts", view)
}

func chartsOf(ctx context.Context, store *dolt.Store, policy *rules.Policy, teams []string) (chartsView, error) {
	tally, denials := recipes.NewTally(policy), denialTally{byDay: map[string]float64{}, byTool: map[string]float64{}}
	err := learning.Runs(ctx, store, proofs.SessionFilter{Teams: teams, NewestFirst: true, Limit: chartedSessions}, now(), func(run *recipes.Run) {
		tally.Add(run)
		denials.add(run)
	})
	stats := tally.Stats()
	view, total := chartsView{Sessions: stats.Total.Sessions, Imported: stats.Imported}, &stats.Total
	if err != nil || view.Sessions == 0 {
		return view, err
	}
	lastDay, err := time.Parse(time.DateOnly, stats.Days[len(stats.Days)-1].Day)
	waits := measure{func(f *recipes.Figures) float64 { return f.WaitMedian }, seconds}
	automatic := measure{func(f *recipes.Figures) float64 { return share(f.Automatic, f.Calls) }, percent}
	unused := measure{func(f *recipes.Figures) float64 { return share(f.AccessUnused, f.Access) }, percent}
	view.Charts = []chart{
		waits.chart(&stats, lastDay, "Waits", "warn", "is the median of "+wording.Count(total.Waits, "wait")+" for a person; 95% took at most "+seconds(total.WaitP95)),
		automatic.chart(&stats, lastDay, "Automatic approvals", "good", "of the "+wording.Count(total.Calls, "call")+" that ran needed no person"),
		{"Denials", whole(denials.all), "denied in all", "bad", dayColumns(denials.byDay, lastDay, whole), "tool", ranked(denials.byTool, whole)},
		unused.chart(&stats, lastDay, "Unused access", "info", fmt.Sprintf("of %d automatic steps and approved grants were never used", total.Access)),
	}
	return view, err
}

type denialTally struct {
	all           float64
	byDay, byTool map[string]float64
}

func (t *denialTally) add(run *recipes.Run) {
	for _, tool := range run.Refused {
		t.all++
		t.byDay[run.Started.Std().Format(time.DateOnly)]++
		t.byTool[tool]++
	}
}

func (m measure) chart(stats *recipes.Stats, lastDay time.Time, title, tone, caption string) chart {
	byDay, byRecipe := map[string]float64{}, map[string]float64{}
	for _, day := range stats.Days {
		byDay[day.Day] = m.of(&day.Figures)
	}
	for _, recipe := range stats.Recipes {
		byRecipe[cmp.Or(recipe.Recipe, recipe.Team+", no recipe")] = m.of(&recipe.Figures)
	}
	return chart{title, m.format(m.of(&stats.Total)), caption, tone, dayColumns(byDay, lastDay, m.format), "recipe", ranked(byRecipe, m.format)}
}

func dayColumns(byDay map[string]float64, lastDay time.Time, format func(float64) string) []dayColumn {
	columns, values := make([]dayColumn, chartedDays), make([]float64, chartedDays)
	for i := range columns {
		day := lastDay.AddDate(0, 0, i+1-chartedDays)
		values[i] = byDay[day.Format(time.DateOnly)]
		columns[i] = dayColumn{Day: day.Format("2 Jan"), Text: format(values[i]), X: 100 * (float64(i) + 0.5) / chartedDays, ShowsDay: i%4 == 1}
	}
	peak := slices.Max(values)
	for i := range columns {
		columns[i].Height = max(plotHeight*values[i]/cmp.Or(peak, 1), 1)
		columns[i].Y, columns[i].Peak = plotBase-columns[i].Height, peak > 0 && i == slices.Index(values, peak)
	}
	return columns
}

func ranked(values map[string]float64, format func(float64) string) (bars []bar) {
	for name, value := range values {
		if value > 0 {
			bars = append(bars, bar{Name: name, Text: format(value), value: value})
		}
	}
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.Name, b.Name)) })
	bars = bars[:min(len(bars), rankedBars)]
	for i := range bars {
		bars[i].Percent = 100 * bars[i].value / bars[0].value
	}
	return bars
}
