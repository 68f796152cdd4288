package recipes

import "github.com/scopememory/scopememory/rules"

// PromptEvent is the type of the ledger's events that say that a session's host reported a prompt. They hold none of its text.
const PromptEvent = "prompt"

// PredictPrompt starts from a prompt that a host reported. The agent could have forged it, so it binds no
// recipe: even the steps of one that it matches are only guesses, for which a person can be asked.
func (p *Predictor) PredictPrompt(team, prompt string, now rules.Time) *Prediction {
	prediction := p.Predict(team, prompt, "", now)
	_, score := p.matcher.Match(team, exampleOf(prompt), now)
	prediction.closest, prediction.fromPrompt = max(prediction.closest, score), true
	return prediction
}
