package pbs

import (
	"fmt"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
)

// cplantStyle is TORQUE's style with another table for qstat -a.
var cplantStyle = func() style {
	cplant := torqueStyle
	cplant.name = model.Cplant
	cplant.printWideJob = func(s *qstatCall, job *api.JobStatus) {
		s.printTorqueWideRow(job, (*qstatCall).printCplantColumns)
	}
	cplant.printWideFooter = func(s *qstatCall, end api.JobLine) {
		s.Printf("\nTotal compute nodes allocated: %d\n", end.BatchNodes)
	}
	return cplant
}()

// cplantWideHeader begins by ending the line above it.
const cplantWideHeader = `
Job ID                  Username    Queue    Jobname          SessID Queue   Nodes  Time   S  Time
----------------------- ----------- -------- ---------------- ------ ------- ----- ------- - -------
`

func (s *qstatCall) printCplantColumns(job *api.JobStatus) {
	if s.rows == 0 {
		s.Printf("\n%s: \n%69sTime In Req'd  Req'd     Elap%s", s.Client.Server, "", cplantWideHeader)
	}
	minutes := func(seconds int64) string { return fmt.Sprintf("%03d:%02d", seconds/3600, seconds/60%60) }
	walltime := unlessZero(job.Walltime, minutes)
	state := dialect.StateLetter(job.State)
	s.printIdentity(job)
	s.Printf(" %7s %5d %7s %s %7s", minutes(job.Waited), job.Nodes, walltime, state, elapsed(job, minutes))
}
