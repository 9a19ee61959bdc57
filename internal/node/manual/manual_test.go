package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEveryLinkLeadsToATopic(t *testing.T) {
	names := map[string]bool{}
	for _, topic := range topics() {
		if names[topic.Name] {
			t.Errorf("two sections are named %s", topic.Name)
		}
		names[topic.Name] = true
	}
	for _, topic := range topics() {
		for _, b := range topic.blocks {
			for _, link := range b.links {
				if !names[link] {
					t.Errorf("%s links to %s, which does not exist", topic.Name, link)
				}
			}
		}
	}
}

func TestAPageFitsAConsole(t *testing.T) {
	page := "# Disks\n\n## A `full` disk\n\n" +
		"3. Free **some** space, as [the runbook](runbooks.md#a-full-etcd) says. Then run `nodeinstall etcd defrag`.\n\n" +
		"```sh\nsudo nodeinstall status\n```\n\n" +
		"| Message | Cause | Do |\n|---|---|---|\n| `is full` | | See [above](#a-full-disk) |\n"
	section := parse("disks", []byte(page))[1]
	got := section.Name + "\n"
	for _, b := range section.blocks {
		got += b.text()
	}
	want := "disks/a-full-disk\n" +
		"3. Free some space, as the runbook [help runbooks/a-full-etcd] says. Then run\n" +
		"   `nodeinstall etcd defrag`.\n" +
		"    sudo nodeinstall status\n" +
		"`is full`\n" +
		"    Do: See above [help disks/a-full-disk]\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestATopicIsFoundAsPeopleTypeIt(t *testing.T) {
	for _, name := range []string{"runbooks/a-lost-disk", "a-lost-disk", "A Lost Disk", "runbooks.md#a-lost-disk"} {
		topic, found := Find(name)
		if !found {
			t.Fatalf("%q was not found", name)
		}
		text := topic.Text()
		if !strings.Contains(text, "The whole host is lost") || strings.Contains(text, "A full etcd") {
			t.Errorf("%q must have its own sections and no other, and is:\n%s", name, text)
		}
	}
	for _, name := range []string{"", "what-has-been-run", "runbooks/absent"} {
		if topic, found := Find(name); found {
			t.Errorf("%q found %s", name, topic.Name)
		}
	}
}

func TestAFailureLeadsToItsTopic(t *testing.T) {
	for failure, want := range map[string]string{
		"etcd on cp1 has the alarm NOSPACE":                             "runbooks/a-full-etcd",
		"gave up: etcd runs on cp2, and has no quorum; cp3 is starting": "runbooks/a-lost-quorum",
		"and has no quorum, or etcd runs on cp2":                        "",
		"write k8s.tar: the disk\n  is full":                            "troubleshooting/refusals-and-failures",
		"kit":                                                           "",
	} {
		if got := TopicOf(failure); got != want {
			t.Errorf("%q leads to %q, want %q", failure, got, want)
		}
	}
}

func TestASearchPutsWhatToDoFirst(t *testing.T) {
	var pages []string
	for _, match := range Search("No  Quorum") {
		page, _, _ := strings.Cut(match.Topic, "/")
		pages = append(pages, page)
	}
	if pages = slices.Compact(pages); len(pages) < 3 || pages[0] != "troubleshooting" || pages[1] != "runbooks" {
		t.Errorf("it found %v", pages)
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("is crash-looping")
	f.Add("…`\xff")
	f.Fuzz(func(t *testing.T, words string) {
		for _, match := range Search(words) {
			if _, found := Find(match.Topic); !found {
				t.Errorf("%q is in %s, which help cannot show", words, match.Topic)
			}
		}
	})
}
