package guard

import (
	"encoding/hex"
	"os"
	"strings"

	"github.com/scopememory/scopememory/rules/protected"
)

// contentsWord returns the word that stands for a file's contents. To most programs it is unknown
// text. As a whole command it is the file's code, which is followed as any script on disk is.
func contentsWord(file string) string { return fileMark + hex.EncodeToString([]byte(file)) + unknown }

// fileOfWord returns the file that a word of contentsWord stands for, or "".
func fileOfWord(word string) string {
	encoded, marked := strings.CutPrefix(word, fileMark)
	file, err := hex.DecodeString(strings.TrimSuffix(encoded, unknown))
	if !marked || err != nil {
		return ""
	}
	return string(file)
}

// replaceFiles replaces each word of contentsWord in a text.
func replaceFiles(text string, with func(file string) string) string {
	parts := strings.Split(text, fileMark)
	for i := 1; i < len(parts); i++ {
		encoded, rest, _ := strings.Cut(parts[i], unknown)
		parts[i] = with(fileOfWord(fileMark+encoded)) + rest
	}
	return strings.Join(parts, "")
}

// readFiles returns a text with the contents of the files that it stands for.
func (sh *shell) readFiles(text string) string {
	return replaceFiles(text, func(file string) string {
		content := protected.Head(file, maxInputBytes)
		if len(content) == maxInputBytes {
			sh.refuse(unclear("%s is over %d MiB; split it", quoteForMessage(file), maxInputBytes>>20))
		}
		if !sh.countSteps(len(content) / 1024) {
			return ""
		}
		return content
	})
}

// contents returns what reading a file gives: what the command itself wrote there, or else what is on disk.
func (sh *shell) contents(file, input string) string {
	full := sh.pathOf(file)
	if text, written := sh.written[full]; written {
		return text
	}
	switch info, err := os.Stat(full); {
	case isOneOf(full, "/dev/stdin /dev/fd/0 /proc/self/fd/0"):
		return input
	case full == os.DevNull:
		return ""
	case !isKnown(full), isStream(full), err == nil && !info.Mode().IsRegular():
		return unknown
	}
	return contentsWord(full) + "\n"
}

// isStream reports whether a path names something else for the agent's shell than for the hook.
func isStream(file string) bool {
	return strings.HasPrefix(file, "/proc/") || strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/dev/shm/")
}

// concatenate returns what cat prints. A file that is not there yet may come to hold anything.
func (sh *shell) concatenate(files []string, input string) string {
	var output strings.Builder
	for _, file := range files {
		switch text := sh.contents(file, input); {
		case file == "-":
			output.WriteString(input)
		case text == contentsWord(sh.pathOf(file))+"\n" && !exists(sh.pathOf(file)):
			output.WriteString(unknown)
		case sh.countSteps(len(text) / 256):
			output.WriteString(text)
		}
	}
	return output.String()
}

// noteAppend notes that the command adds to a file, and so leaves in it what is there.
func (sh *shell) noteAppend(full string) {
	if _, written := sh.written[full]; !written && exists(full) && !isStream(full) {
		sh.written[full] = contentsWord(full) + "\n"
	}
}
