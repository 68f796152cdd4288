package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/rules"
)

// LearningOptions say what the daemon proposes by itself.
type LearningOptions struct {
	// Every is the time between runs of the learner. It does not run if that is zero.
	Every     rules.Duration
	NoPredict bool
}

func startLearning(d *Daemon) error {
	prompts, err := learning.NewPrompts(d.Authority.Grants)
	if err != nil {
		return err
	}
	d.API.MountPrompts(d.Mux, prompts)
	if !d.Learning.NoPredict {
		forecast, err := learning.Forecast(d.Authority.Grants, prompts, d.Advisers.Advise, d.Log)
		if err != nil {
			return err
		}
		d.Go(forecast)
	}
	switch every := time.Duration(d.Learning.Every); {
	case every == 0:
	case every < time.Second:
		return errors.New("--learn-every must be a second or more; 24h suits most teams")
	default:
		d.Every(every, "learn", func(ctx context.Context) error {
			opened, err := d.Advisers.Learner.LearnAll(ctx, rules.TimeOf(time.Now()))
			for _, branch := range opened {
				d.Log.Info("proposed what was learned", "branch", branch)
			}
			return err
		})
	}
	return nil
}
