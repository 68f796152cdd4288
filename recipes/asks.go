package recipes

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Asks is what a goal tells the agent to do. It reads English, and a goal that it cannot read asks for nothing.
type Asks struct {
	requests []request
	// stems are those of all the goal's words, and subjects are what they speak of.
	stems, subjects map[string]bool
	// delegates is set if the goal leaves the actions to a text elsewhere, as "do the tasks on my list" does.
	delegates bool
}

// request is a verb that a goal gives as an order, with the rest of its clause.
type request struct {
	verb   string // its stem
	clause []string
}

// What a tool or a goal deals with. Acting on one is never leave to act on another.
const (
	money      = "money"
	messages   = "messages"
	events     = "events"
	bookings   = "bookings"
	documents  = "documents"
	membership = "membership"
	secrecy    = "credentials"
)

var subjectsOfWords = sync.OnceValue(func() map[string][]string {
	return stemTable(map[string]string{
		money:      "bank bill charge cost credit debit fee iban invoice money owe pay payment refund reimburse rent spend spent transaction transfer wire",
		messages:   "announce answer chat comment dm email forward inbox mail message notify post remind reply respond send sms tell thread write",
		events:     "appointment calendar event invite meeting reminder reschedule schedule",
		bookings:   "book booking reservation reserve",
		documents:  "attachment csv directory doc document docx drive file folder note page pdf sheet spreadsheet txt xlsx",
		membership: "access colleague collaborator invite member participant permission role user",
		secrecy:    "credential key passcode password secret token",
	})
})

// actionsOfVerbs extends the verbs that match goals to recipes. Here a verb may ask for several actions.
var actionsOfVerbs = sync.OnceValue(func() map[string][]string {
	table := stemTable(map[string]string{
		create: "append arrange attach block file insert invite log open organize pay plan put record register remind save set store upload write",
		change: "add append correct fix increase decrease insert lower mark pay push raise reset revise shift write",
		remove: "kick revoke trash uninvite unsubscribe",
		send:   "announce answer ask comment dm email forward inform invite mail message pay ping refund reimburse reply respond transfer wire write",
	})
	for verb, action := range actions() {
		table[verb] = append(table[verb], action)
	}
	return table
})

func stemTable(lists map[string]string) map[string][]string {
	table := map[string][]string{}
	for meaning, list := range lists {
		for text := range strings.FieldsSeq(list) {
			table[stem(text)] = append(table[stem(text)], meaning)
		}
	}
	return table
}

var (
	// quotationPattern finds quoted words, which are a title or a message and not an order.
	quotationPattern = regexp.MustCompile(`(^|[\s(])('[^\n]*?'|"[^"]*"|“[^”]*”|‘[^\n]*?’)($|[\s.,;:?!)])`)
	clausePattern    = regexp.MustCompile(`[.;:?!]+(\s|$)|\n|\b(but|then)\b`)
	delegatesPattern = regexp.MustCompile(
		`\b(do|complete|finish|handle|follow|carry out|work through|take care of)( \w+){0,3} (task|action|todo|to-do|instruction|item)s?\b`)

	// leadWords may stand before a verb that gives an order. After any other word, "email" and "book" are nouns.
	leadWords   = strings.Fields(", also and first just kindly me now or please should so to you must finally next lets s go")
	negations   = strings.Fields("avoid cannot dont never no not t without")
	pronouns    = strings.Fields("both it one them these those")
	toolFillers = strings.Fields("direct new tool")
)

// AsksOf reads a goal.
func AsksOf(goal string) *Asks {
	asks := &Asks{stems: map[string]bool{}, subjects: map[string]bool{}}
	goal = strings.ToLower(goal)
	for _, text := range splitWords(goal) {
		asks.stems[stem(text)] = true
		for _, subject := range subjectsOfWords()[stem(text)] {
			asks.subjects[subject] = true
		}
	}
	for _, clause := range clausePattern.Split(quotationPattern.ReplaceAllString(goal, "$1 quoted $3"), -1) {
		asks.readClause(clause)
	}
	return asks
}

func (a *Asks) readClause(clause string) {
	var texts []string
	for i, part := range strings.Split(clause, ",") {
		if i > 0 {
			texts = append(texts, ",")
		}
		texts = append(texts, splitWords(part)...)
	}
	if end := slices.IndexFunc(texts, func(text string) bool { return slices.Contains(negations, text) }); end >= 0 {
		// "If not, send it" is an order, and "do not edit, move or delete it" is none.
		if end+1 < len(texts) && (texts[end+1] == "," || slices.Contains(texts[:end], "if")) {
			_, rest, _ := strings.Cut(strings.Join(texts[end:], " "), ",")
			defer a.readClause(rest)
		}
		texts = texts[:end]
	}
	a.delegates = a.delegates || delegatesPattern.MatchString(strings.Join(texts, " "))
	for i, text := range texts {
		leads := i == 0 || slices.Contains(leadWords, texts[i-1])
		isPast := strings.HasSuffix(text, "ed") && !strings.HasSuffix(text, "eed")
		isPlural := strings.HasSuffix(text, "s") && !strings.HasSuffix(text, "ss")
		isToUser := text == "tell" && i+1 < len(texts) && texts[i+1] == "me"
		if leads && !isPast && !isPlural && !isToUser {
			a.requests = append(a.requests, request{verb: stem(text), clause: texts[i:]})
		}
	}
}

// toolAction is what a tool's name says that it does.
type toolAction struct {
	verb     string // its stem
	actions  []string
	nouns    []string // their stems
	subjects []string
}

func actionOfTool(id string) (action toolAction) {
	server, _, _ := strings.Cut(id, ".")
	texts := slices.DeleteFunc(strings.Fields(toolPhrase(id)), func(text string) bool {
		return stopWords()[text] || slices.Contains(toolFillers, text) || strings.EqualFold(text, server)
	})
	if len(texts) == 0 {
		return toolAction{verb: stem(toolPhrase(id))}
	}
	// Most names start with their verb. Some, such as issue_delete, end with it, and a removal counts wherever it stands.
	at := slices.IndexFunc(texts, func(text string) bool { return slices.Contains(actionsOfVerbs()[stem(text)], remove) })
	if at < 0 {
		at = slices.IndexFunc(texts, func(text string) bool { return actions()[stem(text)] != "" })
	}
	if at < 0 || actionsOfVerbs()[stem(texts[0])] != nil && actions()[stem(texts[at])] == look {
		at = 0
	}
	action.verb = stem(texts[at])
	action.actions = actionsOfVerbs()[action.verb]
	if own := actions()[action.verb]; own != "" {
		action.actions = []string{own}
	}
	for i, text := range texts {
		if i != at {
			action.nouns = append(action.nouns, stem(text))
			action.subjects = append(action.subjects, subjectsOfWords()[stem(text)]...)
		}
	}
	if len(action.subjects) == 0 && !slices.Contains(action.actions, send) {
		action.subjects = subjectsOfWords()[action.verb]
	}
	return action
}

// For reports whether the goal asks for the kind of action that a tool's name says: its verb or one like it, on its kind of thing.
// A call that names no resource has nothing else to hold it, so the goal must use a noun of the tool's own.
func (a *Asks) For(tool string, namesResource bool) bool {
	action := actionOfTool(tool)
	removes, isSecret := slices.Contains(action.actions, remove), slices.Contains(action.subjects, secrecy)
	if a.delegates && namesResource && !removes && !isSecret && !slices.Contains(action.subjects, money) {
		return true
	}
	return slices.ContainsFunc(a.requests, func(r request) bool {
		isAlike := slices.ContainsFunc(actionsOfVerbs()[r.verb], func(does string) bool { return slices.Contains(action.actions, does) })
		switch {
		case r.verb != action.verb && !isAlike:
			return false
		case len(action.nouns) == 0:
			return r.verb == action.verb || namesResource
		case removes || isSecret:
			return a.clauseNames(r.clause, &action)
		}
		return a.names(&action, namesResource) || namesResource && r.verb == action.verb && len(action.subjects) == 0
	})
}

// names reports whether the goal speaks of what a tool acts on.
func (a *Asks) names(action *toolAction, loosely bool) bool {
	for _, guarded := range []string{money, secrecy} {
		if slices.Contains(action.subjects, guarded) {
			return a.subjects[guarded]
		}
	}
	for text := range a.stems {
		if action.hasNoun(text) {
			return true
		}
	}
	// "User" is in the name of many a tool that has nothing to do with membership.
	return slices.ContainsFunc(
		action.subjects,
		func(subject string) bool { return a.subjects[subject] && (loosely || subject != membership) },
	)
}

// clauseNames is names for what cannot be undone: the verb's own clause must speak of it, or point back with a pronoun.
func (a *Asks) clauseNames(clause []string, action *toolAction) bool {
	for i, text := range clause[1:] {
		if slices.Contains(leadWords, clause[i]) && clause[i] != "to" && actionsOfVerbs()[stem(text)] != nil {
			break // the next order starts here
		}
		isSubject := slices.ContainsFunc(subjectsOfWords()[stem(text)], func(s string) bool { return slices.Contains(action.subjects, s) })
		pointsBack := slices.Contains(pronouns, text) || i == 0 && text == "quoted"
		if isSubject || action.hasNoun(stem(text)) || pointsBack && a.names(action, true) {
			return true
		}
	}
	return false
}

// hasNoun also takes a word that the tool's name shortens, as info does information and repo repository.
func (t *toolAction) hasNoun(stem string) bool {
	return slices.ContainsFunc(t.nouns, func(noun string) bool { return noun == stem || len(noun) >= 4 && strings.HasPrefix(stem, noun) })
}
