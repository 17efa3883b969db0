package fleet

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A Secret is text in which ${env:NAME} and ${file:PATH} stand for what they hold. Only a
// node that needs it reveals it, when it starts or reloads. It is never shown or sent.
type Secret string

var reference = regexp.MustCompile(`\$\{(env|file):([^}]+)\}`)

// Reveal returns a secret's text. A file's is taken without the space around it.
func (f *Fleet) Reveal(s Secret) (string, error) {
	var fault error
	text := reference.ReplaceAllStringFunc(string(s), func(found string) string {
		parts := reference.FindStringSubmatch(found)
		value, err := os.Getenv(parts[2]), error(nil)
		if parts[1] == "file" {
			var held []byte
			held, err = os.ReadFile(f.Resolve(parts[2]))
			value = string(held)
		}
		if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); err == nil && value == "" {
			err = fmt.Errorf("%s is empty or not set; give it the secret", found)
		}
		fault = errors.Join(fault, err)
		return value
	})
	return text, fault
}

// Files returns those that a secret names.
func (s Secret) Files() (files []string) {
	for _, parts := range reference.FindAllStringSubmatch(string(s), -1) {
		if parts[1] == "file" {
			files = append(files, parts[2])
		}
	}
	return files
}

// checkSecret finds a reference that is misspelt, and would be taken for the secret itself.
func (c *checker) checkSecret(at string, s Secret) {
	if rest := reference.ReplaceAllString(string(s), "x"); strings.Contains(rest, "${") || strings.HasPrefix(rest, "env:") || strings.HasPrefix(rest, "file:") {
		c.fault(at, "a secret is taken from elsewhere as in \"${env:NAME}\" or \"${file:PATH}\"; write it so, in quotes")
	} else if rest == "" {
		c.fault(at, "the secret is empty; write it, or \"${env:NAME}\" or \"${file:PATH}\"")
	}
}
