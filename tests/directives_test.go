package tests

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"purser/tests/harness"
)

// directiveCases pairs directives, as people write them, with the result. That is either lines that qstat -f must show,
// in which * stands for any text, or the exit status and message with which qsub must refuse the job.
var directiveCases = [][2]string{
	{"-N <name>", "Job_Name = <name>"},
	{"-N {{job}}", "Job_Name = {{job}}"},
	{"-j oe -e err", "Join_Path = oe"},
	{"-j n", "Join_Path = n"},
	{"-q batch", "queue = batch"},
	{"-o logs\n-e logs/", "Output_Path = head:*/logs/job.o*\nError_Path = head:*/logs/job.e*"},
	{"-o /dev/null", "Output_Path = head:/dev/null"},
	{
		"-o a.$PBS_JOBID\n-e ${PBS_JOBNAME}.${PBS_JOBID}",
		"Output_Path = head:*/a.*.head\nError_Path = head:*/job.*.head",
	},
	{"-o $PBS_JOIBD.out", "Output_Path = head:*/$PBS_JOIBD.out"},
	{"-m abe -M ann@example.org", "Mail_Points = abe\nMail_Users = ann@example.org"},
	{"-m bea", "Mail_Points = bea"},
	{"-m ae\n-m a\n-m e\n-m be\n-m n", "Mail_Points = n"},
	{"-A $ACCOUNT", "Account_Name = $ACCOUNT"},
	{"-S /bin/sh", "Shell_Path_List = /bin/sh"},
	{"-S /usr/bin/env", "Shell_Path_List = /usr/bin/env"},
	{"-r n", "Rerunable = False"},
	{"-r y", "Rerunable = True"},
	{"-k oe", "Keep_Files = oe"},
	{"-k eod", "Keep_Files = n"},
	{"-P project", "project = project"},
	{"-W group_list=GROUP -A GROUP", "group_list = GROUP\nAccount_Name = GROUP"},
	{"-W umask=022", "umask = 18"},
	{"-W block=false", "job_state = H"},
	{"-W depend=afterok:0:1:2", "depend = afterok:0.head,afterok:1.head,afterok:2.head"},
	{"-W depend=afterany:0", "depend = afterany:0.head"},
	{"-W depend=afterok:", `208 line 2: "" in "afterok:" is not a job id`},
	{"-W x=PARTITION:gtx680", "Resource_List.partition = gtx680"},
	{"-W x=PARTITION:p", "190 cannot locate feasible nodes"},
	{`-W x="NACCESSPOLICY:SINGLEJOB"`, "Resource_List.naccesspolicy = SINGLEJOB"},
	{"-W x=HOSTLIST:node01", "Resource_List.hostlist = node01"},
	{`-W "x=GRES:gpu@1"`, "Resource_List.ngpus = 1"},
	{"-W x=GRES:a+1%b+2", "Resource_List.a = 1\nResource_List.b = 2"},
	{"-W x=advres:name.16", `236 there is no reservation "name.16"`},
	{"-W x=template:t", "168 line 2: -W x=TEMPLATE is not supported"},
	{"-V\n-d .", "Variable_List = *PBS_O_INITDIR=/*"},
	{"-d /tmp", "init_work_dir = /tmp"},
	{"-t 0-19", "job_array_request = 0-19"},
	{"-J 1-5", "job_array_request = 1-5"},
	{"-t 0-1000%100", "job_array_request = 0-1000%100"},
	{"-n", "node_exclusive = True"},
	{"-L tasks=2:lprocs=all:place=node:swap=4gb", "Resource_List.size = 2"},
	{"-L tasks=1:lprocs=1:memory=25gb", "Resource_List.select = 1:ncpus=1:mem=25gb"},
	{"-a 209901021530 -p -5", "Execution_Time = Fri Jan  2 15:30:00 2099\nPriority = -5"},

	{"-l walltime=01:30:00", "Resource_List.walltime = 01:30:00"},
	{"-l walltime=1:30:00", "Resource_List.walltime = 01:30:00"},
	{"-l walltime=1:2:3", "Resource_List.walltime = 01:02:03"},
	{"-l walltime=10:0:0", "Resource_List.walltime = 10:00:00"},
	{"-l walltime=168:00:00", "Resource_List.walltime = 168:00:00"},
	{"-l walltime=10000:00:00", "Resource_List.walltime = 10000:00:00"},
	{"-l walltime=30:00", "Resource_List.walltime = 00:30:00"},
	{"-l walltime=1:00", "Resource_List.walltime = 00:01:00"},
	{
		"-l walltime=2:00:00:00,cput=1-00:00:00,pcput=2h",
		"Resource_List.walltime = 48:00:00\nResource_List.cput = 24:00:00\nResource_List.pcput = 02:00:00",
	},
	{"-l nodes=2", "Resource_List.nodect = 2"},
	{"-l nodes=1:ppn=4:gtx680", "Resource_List.nodes = 1:ppn=4:gtx680"},
	{"-l nodes=1:ppn=1:gpus=4:shared:gtx680", "Resource_List.nodect = 1"},
	{"-l nodes=node01:ppn=2", "Resource_List.nodect = 1"},
	{"-l nodes=1:ppn=1:mem=4096MB", "Resource_List.nodect = 1"},
	{
		"-l mem=16G,vmem=20GB,pvmem=5000m,pmem=1gb",
		"Resource_List.mem = 16gb\nResource_List.vmem = 20gb\n" +
			"Resource_List.pvmem = 5000mb\nResource_List.pmem = 1gb",
	},
	{"-l mem=1.5gb,swap=0,file=4GiB", "Resource_List.mem = 1536mb\nResource_List.file = 4gb"},
	{"-l ncpus=4", "Resource_List.ncpus = 4"},
	{"-l select=2", "Resource_List.nodect = 2"},
	{"-l select=1:mem=2gb:mpiprocs=8:ncpus=4:ompthreads=1,walltime=60", "Resource_List.walltime = 00:01:00"},
	{"-l select=1:arch=linux+1:arch=gtx680", "Resource_List.nodect = 2"},
	{"-l select=vnode=node02", "Resource_List.nodect = 1"},
	{"-l select=1:ncpus=2+1:ngpus=1:gpu_type=a100", "Resource_List.nodect = 2"},
	{"-l select=2\n-l place=scatter:excl", "Resource_List.place = scatter:excl"},
	{"-l select=1,place=excl", "Resource_List.place = excl"},
	{"-l gpus=1", "Resource_List.gpus = 1"},
	{"-l procs=12", "Resource_List.procs = 12"},
	{"-l software=gtx680,opsys=linux", "Resource_List.software = gtx680"},
	{"-l qos=high", "168 this site defines no QoS"},
	{"-l mem=4000", "168 it means 4000 bytes; you probably want 4000mb"},
	{"-N ours\n#SBATCH --nodes=2", "Job_Name = ours"},
	{"#SBATCH --nodes=2", "2 line 2: this script is for Slurm"},
	{
		"-l jobfs=10GB,model=x,system=y,mps=1,job_priority=regular,mppwidth=24",
		"Resource_List.jobfs = 10gb\nResource_List.mppwidth = 24",
	},
	{"-l filesystems=home:grand:eagle", "Resource_List.filesystems = home:grand:eagle"},
	{"-l storage=gdata/a+gdata/b", "Resource_List.storage = gdata/a+gdata/b"},
	{"-l site=needed=/path", "Resource_List.site = needed=/path"},
	{"-l wd", "Resource_List.wd = True"},
	{"-l ncpus=1,wd,mem=1gb", "Resource_List.wd = True"},
	{"-l nodes=2,tpn=2", "189 tpn: no such resource; for cores on each node"},

	{"-lselect=2", "Resource_List.select = 2"},
	{"-lnodes=2", "Resource_List.nodes = 2"},
	{" -N two  ", "Job_Name = two"},
	{"-l      walltime=60", "Resource_List.walltime = 00:01:00"},
	{`-l "walltime=60"`, "Resource_List.walltime = 00:01:00"},
	{"-l ncpus=2 -q batch", "Resource_List.ncpus = 2"},
	{"-l walltime=5:00 # or -l walltime=9:00", "Resource_List.walltime = 00:05:00"},
	{"-N name\tthe name of the job", `2 line 2: "the" is not an option`},
	{"-N #NAME#", "2 line 2: option requires an argument"},
	{"-N on\n##PBS -N off\n####PBS -N off\n### #PBS -N off", "Job_Name = on"},
	{"–N dash\n-l ncpus=2\n—l\u00a0mem=1gb", "Job_Name = dash\nResource_List.mem = 1gb"},
	{"-l ncpus=$N", `168 ncpus: "$N" is not a whole number`},
	{"-N ours\n<<<<<<< HEAD\n-l ncpus=1\n=======", "2 line 3: a merge conflict"},
	{"-N outer\ncat >inner <<END\n-N inner\nEND", "Job_Name = outer"},
	{`-v A=1` + "\n" + `-v B="x,y"`, `Variable_List = *A=1,B=x\,y,*`},
	{"-l waltime=60", "189 waltime: no such resource; did you mean walltime?"},
	{"-W depends=afterok:0", "154 -W depends: no such attribute; did you mean depend?"},
}

// Each form is also saved as on Windows, with a byte-order mark, CRLF and no final line end.
func TestDirectivesAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --gpus 4 --mem 64gb", harness.NoLoginShell)
	c.Write("setup", `create resource gpu_type type=string,flag=h
		create resource wd type=boolean
		create resource jobfs type=size
		create resource a,b,mps,mppwidth type=long
		create resource filesystems,storage,site,model,system,job_priority type=string
		set node @default resources_available.gpu_type=a100,properties=gtx680`)
	c.Run("qmgr <setup; mkdir logs; for parent in 0 1 2; do echo true | qsub -h; done")
	own := strings.NewReplacer("GROUP", c.Run("id -gn"))
	for _, form := range directiveCases {
		lines := strings.Split(own.Replace(form[0]), "\n")
		want := own.Replace(form[1])
		for i, line := range lines {
			if strings.ContainsRune(" -–—", []rune(line)[0]) {
				lines[i] = "#PBS " + line
			}
		}
		script := "#!/bin/bash -l\n" + strings.Join(lines, "\n")
		for _, saved := range []string{script + "\ntrue\n", "\ufeff" + strings.ReplaceAll(script, "\n", "\r\n")} {
			c.Write("job", saved)
			code, message, _ := strings.Cut(want, " ")
			if status, err := strconv.Atoi(code); err == nil {
				c.Expect("qsub -h job", status, regexp.QuoteMeta(message))
				continue
			}
			shown := c.Run(`id=$(qsub -h job) && qstat -f -1 "$id"`)
			for line := range strings.SplitSeq(want, "\n") {
				pattern := `(?m)^    ` + strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, ".*") + `$`
				if !regexp.MustCompile(pattern).MatchString(shown) {
					t.Errorf("%q: no line %q in\n%s", saved, line, shown)
				}
			}
		}
	}
}

func TestScriptsOfAnyKindGetTheVariablesOfBothDialects(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	const names = "PBS_O_WORKDIR PBS_NODEFILE PBS_JOBID PBS_JOBNAME PBS_ARRAY_INDEX PBS_ARRAYID PBS_ARRAY_ID " +
		"PBS_GPUFILE PBS_QUEUE PBS_ENVIRONMENT PBS_O_LOGNAME PBS_O_HOME PBS_O_QUEUE PBS_O_PATH PBS_O_HOST " +
		"PBS_O_SYSTEM PBS_NCPUS PBS_JOBFS"
	for name, script := range map[string]string{
		"bare":  "#PBS -j oe\nfor name in " + names + "; do printenv $name >/dev/null || echo no $name; done; echo ran",
		"other": "#!/usr/bin/awk -f\n#PBS -j oe\nBEGIN { print \"ran\" }\n",
		"bytes": "#!/bin/sh\n#PBS -j oe\ncmp \"$0\" \"$PBS_O_WORKDIR/bytes\" && echo ran\nexit\n\r\n\xff",
	} {
		c.Write(name, script)
		c.Expect("LOGNAME=me HOME=/ qsub -z -W block=true -t 1 -o out "+name+"; cat out-1", 0, `\Aran\n\z`)
	}
}
