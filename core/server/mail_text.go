package server

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// mailMessage is a letter with its envelope.
type mailMessage struct {
	*model.Letter
	server  string
	dialect model.Dialect
	from    string
	to      []string
	// id is the same at each attempt, so that a mailbox can tell a repeat.
	id string
}

func newMessage(letter *model.Letter, live *state.State, dialect model.Dialect) mailMessage {
	server := live.Server
	qualified := func(address string) string {
		if server.MailDomain == "" || strings.Contains(address, "@") {
			return address
		}
		return address + "@" + server.MailDomain
	}
	m := mailMessage{Letter: letter, server: server.Name, dialect: dialect}
	m.from = qualified(cmp.Or(server.MailFrom, "adm"))
	m.id = fmt.Sprintf("<purser.%d.%d@%s>", letter.At, letter.Number, server.Name)
	addresses, _ := letter.Job.Spec.Recipients()
	for _, address := range addresses {
		m.to = append(m.to, qualified(address))
	}
	return m
}

// text has users' text only in an encoded subject, and within the lines of the body.
func (m mailMessage) text() *bytes.Buffer {
	text := new(bytes.Buffer)
	for _, header := range [][2]string{
		{"From", m.from},
		{"To", strings.Join(m.to, ",\n ")},
		{"Subject", mime.QEncoding.Encode("utf-8", m.subject())},
		{"Auto-Submitted", "auto-generated"},
		{"Precedence", "bulk"},
		{"Date", m.At.Clock().Format(time.RFC1123Z)},
		{"Message-ID", m.id},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "8bit"},
	} {
		fmt.Fprintf(text, "%s: %s\n", header[0], header[1])
	}
	text.WriteString("\n")
	for _, line := range m.body() {
		// A mailer may refuse a longer line.
		const longest = 900
		for len(line) > longest {
			cut := strings.LastIndexAny(line[:longest], " ,") + 1
			if cut == 0 {
				cut = longest
			}
			text.WriteString(model.OneLine(line[:cut]) + "\n")
			line = line[cut:]
		}
		text.WriteString(model.OneLine(line) + "\n")
	}
	return text
}

func (m mailMessage) subject() string {
	if m.Omitted > 0 {
		return "PBS JOBS on " + m.server + ": some mail was left out"
	}
	return fmt.Sprintf("PBS JOB %s (%.60s) %s", m.Job.ID.On(m.server), m.Job.Name(), m.News)
}

func (m mailMessage) body() []string {
	job := m.Job
	if m.Omitted > 0 {
		return []string{
			fmt.Sprintf("At least %s about the jobs of %s could not be kept, because %d were waiting already.",
				model.Plural(m.Omitted, "letter"), job.Spec.Owner, state.MaxLetters),
			fmt.Sprintf("The first said that job %s %s. qstat -f shows any job.", job.ID.On(m.server), m.News),
		}
	}
	lines := []string{
		"PBS Job Id: " + job.ID.On(m.server),
		"Job Name:   " + job.Name(),
		"Queue:      " + job.Spec.Queue,
	}
	if len(job.Shares) > 0 {
		lines = append(lines, "Exec host:  "+model.NameRanges(model.ShareNodes(job.Shares)))
	}
	lines = append(lines, "The job "+string(m.News)+".")
	if job.Phase != model.Done {
		return lines
	}
	return append(lines, m.results()...)
}

func (m mailMessage) results() (lines []string) {
	job := m.Job
	if array := job.Array; array != nil {
		lines = append(lines,
			fmt.Sprintf("Of %d members, %d succeeded.", array.Progress.Total, array.Progress.Succeeded),
			"The array "+job.DescribeEnd(m.dialect)+".")
	} else if job.Comment != "" {
		lines = append(lines, job.Comment)
	}
	status := job.Status(job.Ended)
	status.Detail = job.Detail(m.server)
	if exit := status.ExitStatus(m.dialect); exit != "" {
		lines = append(lines, "Exit_status="+exit)
	}
	if used := job.Outcome.Usage; used != nil {
		lines = append(lines,
			"resources_used.cput="+resource.FormatDuration(used.CPUMillis/1000),
			fmt.Sprintf("resources_used.mem=%dkb", used.Mem>>10),
			"resources_used.walltime="+resource.FormatDuration(used.WallMillis/1000))
	}
	return lines
}
