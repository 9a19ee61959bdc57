package etcd

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
)

const (
	membersBody = `[{"id":18446744073709551615,"peerURLs":["https://10.0.0.1:2380"],"name":"cp1",` +
		`"clientURLs":["https://10.0.0.1:2379"]},{"id":2,"peerURLs":["https://10.0.0.2:2380"],"isLearner":true}]`
	waitingBody = `{"purpose":"new","trace":true,"vote":{"node":"cp1","id":"X"}}`
)

func answerOf(waiting, clusterID, body string) Answer {
	header := http.Header{}
	header.Set("X-Kubeferry-Waiting", waiting)
	header.Set("X-Etcd-Cluster-ID", clusterID)
	return parseAnswer(header, strings.NewReader(body))
}

func TestARunningMemberGivesItsList(t *testing.T) {
	want := &Cluster{ID: "c1", Members: []Member{
		{ID: 1<<64 - 1, Name: "cp1", PeerURLs: []string{PeerURL("10.0.0.1")}, ClientURLs: []string{ClientURL("10.0.0.1")}},
		{ID: 2, PeerURLs: []string{PeerURL("10.0.0.2")}, Learner: true},
	}}
	expect.Equal(t, "answer", Answer{Running: want}, answerOf("", "c1", membersBody))
	expect.Equal(t, "voters", want.Members[:1], want.Voters())
}

func TestAMemberWithAnEmptyListStillCountsAsRunning(t *testing.T) {
	expect.Equal(t, "answer", Answer{Running: &Cluster{ID: "c1"}}, answerOf("", "c1", "null"))
}

func TestAWaitingNodeGivesItsVote(t *testing.T) {
	want := &Waiting{Purpose: "new", Trace: true, Vote: Ballot{Node: "cp1", ID: "X"}}
	expect.Equal(t, "answer", Answer{Waiting: want}, answerOf("1", "", waitingBody))
}

// A host that says nothing may hold data, and one that is waiting has none.
func TestAnUnclearAnswerCountsAsSilence(t *testing.T) {
	for name, got := range map[string]Answer{
		"another program":    answerOf("", "", "<html>"),
		"no mark":            answerOf("", "", waitingBody),
		"a newer format":     answerOf("2", "", waitingBody),
		"a vote cut short":   answerOf("1", "", waitingBody[:20]),
		"a list cut short":   answerOf("", "c1", membersBody[:20]),
		"a list with no ID":  answerOf("", "", membersBody),
		"an oversize answer": answerOf("1", "", strings.Repeat(" ", maxAnswer)+waitingBody),
	} {
		expect.Equal(t, name, Answer{}, got)
	}
}

func FuzzParseAnswer(f *testing.F) {
	f.Add("", "c1", membersBody)
	f.Add("1", "", waitingBody)
	f.Add("1", "c1", "[] []")
	f.Fuzz(func(t *testing.T, waiting, clusterID, body string) {
		a := answerOf(waiting, clusterID, body)
		if a.Waiting != nil && (waiting != waitingFormat || a.Running != nil) {
			t.Errorf("it takes the host for waiting: %+v", a)
		}
		if a.Running != nil && (clusterID == "" || a.Running.ID != clusterID) {
			t.Errorf("it takes the host for a member of %q", a.Running.ID)
		}
	})
}
