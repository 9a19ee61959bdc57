package manual

import (
	"cmp"
	"slices"
	"strings"
)

// Match is a passage that a search found.
type Match struct {
	Topic string
	Text  string
	// closeness is the length of the message that the passage explains, or 0 if it only has the words.
	closeness int
}

// Search returns the passages that explain a message or have some words, the closest first.
func Search(words string) (matches []Match) {
	words = plain(words)
	for _, t := range topics() {
		for _, b := range t.blocks {
			text := b.text()
			m := Match{Topic: t.Name, Text: text, closeness: b.explains(words)}
			if m.closeness > 0 || strings.Contains(plain(text), words) {
				matches = append(matches, m)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(b.closeness, a.closeness), cmp.Compare(b.urgency(), a.urgency()))
	})
	return matches
}

// urgency puts the pages that say what to do before those that say how things work.
func (m Match) urgency() int {
	page, _, _ := strings.Cut(m.Topic, "/")
	return slices.Index([]string{"runbooks", "troubleshooting"}, page)
}

// TopicOf returns the topic to read after a failure, or "" if the manual does not list its message.
func TopicOf(failure string) (topic string) {
	failure = plain(failure)
	closest := 0
	for _, t := range topics() {
		for _, b := range t.blocks {
			closeness := b.explains(failure)
			if closeness <= closest {
				continue
			}
			closest = closeness
			topic = t.Name
			if len(b.links) > 0 {
				topic = b.links[0]
			}
		}
	}
	return topic
}

// explains returns the length of the block's longest message that a text has.
func (b block) explains(text string) (length int) {
	for _, message := range b.messages {
		if hasInOrder(text, strings.Split(plain(message), "…")) {
			length = max(length, len(message))
		}
	}
	return length
}

func hasInOrder(text string, parts []string) bool {
	for _, part := range parts {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// plain takes out what differs between a page, a screen and what somebody types.
func plain(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(text), "`", "")), " ")
}
