package mail

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"mime"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// message is a mail with its sender and recipients.
type message struct {
	*model.Mail
	server      string
	dialectName model.Dialect
	from        string
	to          []string
	// id is the same at each attempt, so that a mailbox can tell a repeat.
	id string
}

// newMessage addresses a mail according to the server's settings.
func newMessage(mail *model.Mail, live *state.State, dialectName model.Dialect) message {
	server := live.Server
	qualified := func(address string) string {
		if server.MailDomain == "" || strings.Contains(address, "@") {
			return address
		}
		return address + "@" + server.MailDomain
	}
	m := message{Mail: mail, server: server.Name, dialectName: dialectName}
	m.from = qualified(cmp.Or(server.MailFrom, "adm"))
	m.id = fmt.Sprintf("<purser.%d.%d@%s>", mail.At, mail.Number, server.Name)
	if mail.Number == 0 {
		// Mail from memory has no number, and gets only one attempt.
		m.id = fmt.Sprintf("<purser.%d.%s@%s>", mail.At, rand.Text(), server.Name)
	}
	addresses, _ := mail.Job.Spec.Recipients()
	for _, address := range addresses {
		isOwner := mail.Job.Spec.MailUsers == ""
		m.to = append(m.to, qualified(mailbox(address, isOwner, server.MailDomain != "")))
	}
	return m
}

// mailbox returns the address of a recipient, who may be a user whose name has a directory's domain. That need not be a
// domain for mail, so it gives way to mail_domain. An address from -M keeps its domain.
func mailbox(recipient string, isOwner, hasMailDomain bool) string {
	switch {
	case model.IsWindowsName(recipient) && hasMailDomain:
		_, user, _ := strings.Cut(recipient, `\`)
		return user
	case model.IsWindowsName(recipient):
		// A backslash is valid in an address only if it is escaped, within quotes.
		return strconv.Quote(recipient)
	case isOwner && hasMailDomain:
		user, _, _ := strings.Cut(recipient, "@")
		return user
	}
	return recipient
}

// text returns the headers and the body. Text from users appears only in the encoded subject and within the lines of
// the body, so it cannot add a header.
func (m message) text() *bytes.Buffer {
	text := new(bytes.Buffer)
	for _, header := range [][2]string{
		{"From", m.from},
		{"To", strings.Join(m.to, ",\n ")},
		{"Subject", mime.QEncoding.Encode("utf-8", m.subject())},
		{"Auto-Submitted", "auto-generated"},
		{"Precedence", "bulk"},
		{"Date", m.At.Local().Format(time.RFC1123Z)},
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

func (m message) subject() string {
	if m.Omitted > 0 {
		return "PBS JOBS on " + m.server + ": some mail was left out"
	}
	return fmt.Sprintf("PBS JOB %s (%.60s) %s", m.Job.ID.On(m.server), m.Job.Name(), m.Event)
}

func (m message) body() []string {
	job := m.Job
	if m.Omitted > 0 {
		return []string{
			fmt.Sprintf("At least %s about %s's jobs had to be dropped, because %d were already waiting to be sent.",
				model.Plural(m.Omitted, "message"), job.Spec.Owner, state.MaxOutbox),
			fmt.Sprintf("The first of them said that job %s %s. To check on a job, run qstat -f JOB.",
				job.ID.On(m.server), m.Event),
		}
	}
	lines := []string{
		"PBS Job Id: " + job.ID.On(m.server),
		"Job Name:   " + job.Name(),
		"Queue:      " + job.Spec.Queue,
	}
	if len(job.NodeResources) > 0 {
		lines = append(lines, "Exec host:  "+model.NameRanges(model.NodeNamesOf(job.NodeResources)))
	}
	lines = append(lines, "The job "+string(m.Event)+".")
	if job.Phase != model.PhaseDone {
		return lines
	}
	return append(lines, m.results()...)
}

// results returns the lines that say how a finished job or array did.
func (m message) results() (lines []string) {
	job := m.Job
	if array := job.Array; array != nil {
		lines = append(lines,
			fmt.Sprintf("Of %d subjobs, %d succeeded.", array.Progress.Total, array.Progress.Succeeded),
			"The array "+dialect.Of(m.dialectName).DescribeJobEnd(job)+".")
	} else if job.Comment.String() != "" {
		lines = append(lines, job.Comment.String())
	}
	status := api.NewDetailedStatus(job, m.server, job.Ended)
	if exit := dialect.Of(m.dialectName).JobExitStatus(status); exit != "" {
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
