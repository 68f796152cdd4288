package watch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/internal/ops/local"
	"github.com/scopememory/scopememory/rules"
)

// Run shows a person's inbox on a terminal, until they leave it or the context ends.
func Run(ctx context.Context, repo *local.Client, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &screen{now: time.Now, deliver: func(a answer) (string, error) { return a.deliver(ctx, repo) }}
	program := tea.NewProgram(s, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler())
	followed := make(chan error, 1)
	go func() {
		followed <- Follow(ctx, repo, func(event inbox.Event) error {
			program.Send(event)
			return nil
		})
		program.Quit()
	}()
	_, err := program.Run()
	if ctx.Err() != nil {
		err = nil
	}
	cancel()
	return errors.Join(err, <-followed)
}

// screen is the inbox. It shows one card at a time, and that card changes only when the person moves on or its request does.
type screen struct {
	now     func() time.Time
	deliver func(answer) (outcome string, err error)

	width, height int
	// user is empty while no daemon is connected.
	user  string
	cards []*inbox.Card // oldest first

	// current is the card on the screen, or nil. The next four fields are about it.
	current *inbox.Card
	lines   []string
	top     int // the first line on the screen
	shown   int // how many lines, from the first, have been on the screen
	wider   int // 0, or the place from 1 of the chosen pattern in current.Wider

	keys keyGuard
	// pending is an approval that counts unless something follows its key. sending is set while an answer is being signed.
	pending *answer
	sending bool
	// refusal is a no whose reason is being typed.
	refusal *answer

	message   string
	isProblem bool
}

// delivered is the end of sending an answer.
type delivered struct {
	outcome string
	err     error
}

func (s *screen) Init() tea.Cmd { return nil }

func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
		s.open(s.current)
	case inbox.Event:
		next = s.apply(message)
	case tea.KeyPressMsg:
		next = s.press(message)
	case tea.PasteMsg:
		s.typed(message.Content)
	case keyStoodAlone:
		next = s.confirm(message)
	case delivered:
		s.sending = false
		s.say(message.outcome)
		if message.err != nil {
			s.warn(message.err.Error())
		}
	}
	s.scrollTo(s.top) // the room for the card may have changed
	return s, next
}

func (s *screen) apply(event inbox.Event) tea.Cmd {
	at := slices.IndexFunc(s.cards, func(card *inbox.Card) bool { return card.Branch == rules.RequestPrefix+event.Request })
	switch {
	case event.Kind == inbox.Connected || event.Kind == inbox.Offline:
		s.user, s.cards = event.User, nil
		s.open(nil)
	case event.Kind == inbox.Opened:
		s.cards = append(s.cards, event.Card)
		if s.current == nil {
			s.open(event.Card)
			return tea.Raw("\a")
		}
	case event.Kind == inbox.Changed && at >= 0:
		wasCurrent := s.cards[at] == s.current
		s.cards[at] = event.Card
		if wasCurrent {
			s.open(event.Card)
			s.warnUnlessOwnDoing("This request has changed. Read it again.")
		}
	case event.Kind == inbox.Closed && at >= 0:
		closed := s.cards[at]
		s.cards = slices.Delete(s.cards, at, at+1)
		if closed == s.current {
			s.openAt(at)
		}
	}
	return nil
}

func (s *screen) warnUnlessOwnDoing(text string) {
	if !s.sending && !slices.Contains(s.current.Approvers, s.user) {
		s.warn(text)
	}
}

// openAt opens the card at a place, counting round the ends.
func (s *screen) openAt(at int) {
	if len(s.cards) == 0 {
		s.open(nil)
		return
	}
	s.open(s.cards[(at+len(s.cards))%len(s.cards)])
}

// open puts a card, which may be nil, on the screen. Nothing that was read or chosen before counts for it.
func (s *screen) open(card *inbox.Card) {
	s.current, s.lines, s.top, s.shown, s.wider = card, nil, 0, 0, 0
	if card != nil {
		s.lines = cardLines(card, s.textWidth())
	}
	s.interrupt()
}

// scrollTo moves the card, and notes how much of it has been on the screen with no line skipped.
func (s *screen) scrollTo(top int) {
	room := s.room()
	s.top = max(0, min(top, s.shown, len(s.lines)-room))
	s.shown = max(s.shown, min(s.top+room, len(s.lines)))
}

func (s *screen) say(text string)  { s.message, s.isProblem = text, false }
func (s *screen) warn(text string) { s.message, s.isProblem = text, true }
