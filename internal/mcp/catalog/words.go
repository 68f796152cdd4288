package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// vocabulary is a set of singular words in lower case.
type vocabulary []string

func (v vocabulary) has(word string) bool       { return slices.Contains(v, word) }
func (v vocabulary) hasAny(words []string) bool { return slices.ContainsFunc(words, v.has) }

func vocabularyOf(words string) vocabulary { return strings.Fields(words) }

// How APIs name their arguments.
var (
	// containers hold other things, and are what people own and grant access to.
	containers = vocabularyOf(`account app base board bucket calendar catalog channel chat cluster collection conversation database dataset
		db domain drive environment group guild host hostname inbox index mailbox namespace notebook org organization organisation owner
		project queue repo repository room schema server site space spreadsheet table team tenant topic vault wallet workspace`)
	// looseContainers also have everyday senses, such as the topic of an essay.
	looseContainers = vocabularyOf("app base catalog chat conversation environment group index schema server site topic")
	// things are items that APIs also pick by name.
	things = vocabularyOf(`container dashboard deployment doc document entity function instance issue job node page pipeline pod record
		secret service sheet ticket workflow worksheet`)
	// parties are those whom a call is about or deals with.
	parties = vocabularyOf(`assignee client collaborator company contact customer employee follower login member merchant
		person people principal reviewer supplier user username vendor watcher`)
	// accountWords name one person's account, whatever their role in the call.
	accountWords = vocabularyOf("assignee collaborator follower login member person people reviewer user username watcher")
	// recipients get what a call sends.
	recipients = vocabularyOf(
		`addressee attendee bcc beneficiary cc guest iban invitee participant payee phone receiver recipient subscriber`,
	)
	// mailOutlets are recipients too, on a tool that sends mail, as in reply_to and blind_copy.
	mailOutlets = vocabularyOf("copy dest destination dst replyto target to")
	// deliveringWords make a recipient of the "to" after them.
	deliveringWords = vocabularyOf("bcc cc deliver email forward mail recipient send")
	senderWords     = vocabularyOf("from sender")
	// messageParts are what a message holds, apart from contentWords.
	messageParts = vocabularyOf("caption currency memo signature")
	// mainRecipients are those without whom there is nothing to send.
	mainRecipients = vocabularyOf("to recipient")
	pathWords      = vocabularyOf("path file filename filepath pathname dir dirname directory folder cwd workdir attachment")
	folderWords    = vocabularyOf("dir directory folder cwd workdir repo repository root project workspace")
	// diskWords are the pathWords that are not also used for a file's bare name.
	diskWords = vocabularyOf("path filepath pathname dir dirname directory cwd workdir")
	// workplaceWords name the folder in which a call's other paths start.
	workplaceWords = vocabularyOf("base cwd project repo repository root workdir working workspace")
	// endWords name the two ends of a copy, a move or a link.
	endWords = vocabularyOf("source src destination dest dst target from to parent")
	urlWords = vocabularyOf("url uri href link endpoint webhook website")
	// idLabels make a target of any noun before them, and nameLabels of a noun that is known to be one.
	idLabels   = vocabularyOf("id uuid guid gid sid arn identifier")
	nameLabels = vocabularyOf("name key slug number handle")
	// bookkeeping ids belong to the exchange with the server, not to a thing that it keeps.
	bookkeeping = vocabularyOf("correlation cursor idempotency trace span tracking")
	// contentWords are what a call says or sets, not where.
	contentWords = vocabularyOf(`address amount body code command comment content credential data date day description emoji expression
		field filter format label limit message method mode name note observation password pattern priority prompt query reaction reason secret
		size sql state status subject summary tag text thought time title token type value`)
	messageTexts  = vocabularyOf("body content html markdown message text")
	messagePlaces = vocabularyOf("channel chat conversation room")
	queryWords    = vocabularyOf("q query jql cql kql")
	secretWords   = vocabularyOf("access api auth private secret")
	timeFormats   = vocabularyOf("date date-time time duration")
	emailFormats  = vocabularyOf("email idn-email")
	urlFormats    = vocabularyOf("uri url iri")
)

// How APIs name their tools.
var (
	// addingVerbs make something new, so an argument that they lack selects nothing that exists.
	addingVerbs = vocabularyOf(`add append book comment create draft forward insert invite open post publish reply reserve schedule send
		share submit upload`)
	// bookingVerbs add a booking, and their object exists already.
	bookingVerbs = vocabularyOf("book reserve")
	// changingVerbs change one thing, and their optional arguments are its new values.
	changingVerbs  = vocabularyOf("assign change edit modify move patch rename reschedule save set update write")
	sendingWords   = vocabularyOf("call draft email fax forward invite mail message notify pay payment reply send share sms transfer")
	messagingWords = vocabularyOf("email forward mail message post reply send sms")
	searchVerbs    = vocabularyOf("find query search")
	otherVerbs     = vocabularyOf(
		"archive cancel check clear close copy delete describe download fetch get list read remove retrieve show view",
	)
	prepositions = vocabularyOf("at by for from in into of on to with")
	// detailWords end a tool's name without naming its subject, as in get_order_details.
	detailWords = vocabularyOf("content detail info information metadata")
)

var wordPattern = regexp.MustCompile(`[A-Z]+s?\b|[A-Z][a-z0-9]+|[a-z0-9]+|[A-Z]+`)
var acronymPattern = regexp.MustCompile(`([A-Z]+)([A-Z][a-z]{2})`)

// spellings holds the usual word for some that are shortened or run together.
var spellings = map[string]string{
	"addr": "address", "rcpt": "recipient", "rcptto": "recipient", "recip": "recipient", "mailto": "recipient", "emailto": "recipient",
	"sendto": "recipient", "forwardto": "recipient", "toaddr": "recipient", "toaddress": "recipient", "fwd": "forward",
}

// wordsOf splits snake_case, kebab-case and camelCase into singular words.
func wordsOf(name string) []string {
	words := wordPattern.FindAllString(acronymPattern.ReplaceAllString(strings.ReplaceAll(name, "_", " "), "$1 $2"), -1)
	for i, word := range words {
		word = singular(strings.ToLower(word))
		words[i] = cmp.Or(spellings[word], word)
	}
	return words
}

func singular(word string) string {
	hasEnding := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	}
	switch {
	case len(word) > 4 && hasEnding("ies"):
		return strings.TrimSuffix(word, "ies") + "y"
	case hasEnding("sses", "xes", "ches", "shes"):
		return strings.TrimSuffix(word, "es")
	case len(word) < 3 || hasEnding("ss", "us", "sms", "alias"):
		return word
	}
	return strings.TrimSuffix(word, "s")
}

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// subjectOf returns the thing that a tool's name says it acts on: "event" for cancel_calendar_event_by_id.
func subjectOf(tool []string) string {
	subject := ""
	for _, word := range tool {
		isVerb := addingVerbs.has(word) && subject == "" || changingVerbs.has(word) || searchVerbs.has(word) || otherVerbs.has(word)
		switch {
		case prepositions.has(word) && subject != "":
			return subject
		case !isVerb && !prepositions.has(word) && !detailWords.has(word):
			subject = word
		}
	}
	if subject == "" {
		return "item"
	}
	return subject
}

// verbOf returns the first word of a tool's name that is a known verb, or "".
func verbOf(tool []string) string {
	for _, word := range tool {
		if addingVerbs.has(word) || changingVerbs.has(word) || searchVerbs.has(word) || otherVerbs.has(word) {
			return word
		}
	}
	return ""
}
