package process

import (
	"slices"
	"strings"
	"sync"
)

// shortestHidden keeps a value such as "1" in one command's env from garbling the errors of all the others.
const shortestHidden = 4

// hidden has the secrets of every configuration that this process has loaded.
var hidden = struct {
	sync.RWMutex
	variables, texts map[string]bool
	// lengths holds each distinct length in texts, so that a search does not slow down with more secrets.
	lengths []int
}{variables: map[string]bool{}, texts: map[string]bool{}}

// Hide removes the named variables from the environment of every later command, and the secrets from every later error.
func Hide(variables, secrets []string) {
	hidden.Lock()
	defer hidden.Unlock()
	for _, name := range variables {
		hidden.variables[name] = true
	}
	for _, text := range fragments(secrets) {
		if len(text) < shortestHidden {
			continue
		}
		hidden.texts[text] = true
		if !slices.Contains(hidden.lengths, len(text)) {
			hidden.lengths = append(hidden.lengths, len(text))
		}
	}
}

// WithoutSecrets takes out of an environment the variables that hold a secret.
func WithoutSecrets(environ []string) []string {
	hidden.RLock()
	defer hidden.RUnlock()
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, variablePrefix) || hidden.variables[name]
	})
}

// findHidden calls found for each place in text that has a secret, or that may have the end of one if the text is truncated.
func findHidden(text string, truncated bool, found func(from, length int)) {
	hidden.RLock()
	defer hidden.RUnlock()
	for _, length := range hidden.lengths {
		if truncated {
			found(0, length)
		}
		for from := 0; from+length <= len(text); from++ {
			if hidden.texts[text[from:from+length]] {
				found(from, length)
			}
		}
	}
}
