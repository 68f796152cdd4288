package origins

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Arguments are a call's arguments, searched for names. That is the slow part, and it needs no [Memory].
type Arguments struct {
	names []argumentName
	// spellings holds every string, key and number: as it was written, and as a server might tidy it.
	spellings []byte
}

// argumentName is an address, an account or a link, and the argument that holds it at any depth.
type argumentName struct {
	foundName
	argument string
}

// ReadArguments reads JSON arguments, as far as they are valid. No decision lets malformed ones run.
func ReadArguments(arguments []byte) *Arguments {
	read := &Arguments{spellings: make([]byte, 0, len(arguments))}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments), lenient)
	argument := ""
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return read
		}
		if token.Kind() != '"' && token.Kind() != '0' {
			continue
		}
		text := token.String()
		_, tokens := decoder.StackIndex(decoder.StackDepth())
		if decoder.StackDepth() == 1 && tokens%2 == 1 {
			argument = text
		}
		read.add(argument, text, token.Kind() == '0')
	}
}

func (a *Arguments) add(argument, text string, isNumber bool) {
	a.addSpelling(text)
	if isNumber { // an amount or a time; a number that names a target is a resource
		return
	}
	plain := plainSpelling(text)
	if len(plain) != len(text) || !isASCII(text) {
		a.addSpelling(plain)
	}
	for _, name := range findNames(plain) {
		a.addSpelling(name.text)
		a.names = append(a.names, argumentName{foundName: name, argument: argument})
	}
}

func (a *Arguments) addSpelling(text string) { a.spellings = append(append(a.spellings, text...), ' ') }
