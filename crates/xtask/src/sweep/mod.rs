//! Holds the CPU machine to a real GPU, one instruction at a time.
//!
//! `forms.txt` lists the instructions, each line with a digest of its answers, and says which device gave those. The
//! test here checks the machine against the digests. The chore asks a GPU, shows each difference, and can record new
//! digests.

mod form;
mod packed;
mod values;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use form::Form;
pub use form::Line;
pub use packed::{ask_both, lines, recorded};
use warpsmith_base::Sources;
use warpsmith_ptx::{Gpu, PtxTarget};
use warpsmith_runtime::{Cpu, Cuda, Device, Launch};

const FORMS: &str = include_str!("forms.txt");
const RECORDED_ON: &str = "# The digests were recorded on ";
/// For how many threads the digests are recorded.
const RECORDED_THREADS: usize = 1024;
const BLOCK: usize = 64;

/// Compare the CPU machine with a GPU, instruction by instruction
#[derive(clap::Args)]
pub struct Sweep {
    /// Only the lines of forms.txt that hold this text
    pattern: Option<String>,
    /// How many sets of operands each instruction gets; a multiple of 64
    #[arg(long, default_value_t = RECORDED_THREADS)]
    threads: usize,
    /// Keep the GPU's answers in this folder, and ask no GPU for those that are there already
    #[arg(long, value_name = "DIR")]
    answers: Option<PathBuf>,
    /// Write forms.txt with the GPU's digests to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["threads", "pattern", "answers"])]
    record: Option<PathBuf>,
    /// Let the machine stand in for the GPU, to record its own answers
    #[arg(long, requires = "record")]
    no_gpu: bool,
    /// How many differences to show for each instruction
    #[arg(long, default_value_t = 2)]
    show: usize,
}

impl Sweep {
    pub fn run(self) -> Result<()> {
        ensure!(self.threads.is_multiple_of(BLOCK), "--threads has to be a multiple of {BLOCK}");
        let mut gpu = self.answers.is_none().then(|| self.open_gpu()).transpose()?;
        let model = gpu.as_deref().and_then(warpsmith_runtime::ptx_target).map(|target| Gpu::of(target.arch));
        let old_device = recording_device();
        let new_device = gpu.as_ref().map_or("", |gpu| gpu.name()).to_owned();
        let mut recorded = FORMS.to_owned();
        let mut agreeing = 0;
        let mut total = 0;
        let mut faults = 0;
        for line in Line::all(FORMS).filter(|line| self.pattern.as_ref().is_none_or(|word| line.text.contains(word))) {
            let forms = line.forms()?;
            let both =
                self.ask_gpu(&mut gpu, &line, &forms).and_then(|theirs| Ok((self.ask_cpu(model, &forms)?, theirs)));
            let Ok((ours, theirs)) = both.inspect_err(|error| println!("FAILED {}: {error}", line.text)) else {
                // After a fault, a GPU refuses everything until it is opened again.
                (gpu, faults) = (None, faults + 1);
                continue;
            };
            let same = compare(&forms, &ours, &theirs, self.threads, self.show);
            (agreeing, total) = (agreeing + same, total + forms.len());
            if let Some(old) = line.digest {
                faults += usize::from(same < forms.len());
                let [old, new] = [old, &digest(&theirs)].map(|digest| format!("{digest} {}\n", line.text));
                recorded = recorded.replace(&old, &new);
            }
        }
        println!("{agreeing} of {total} instructions agree in every bit, on {} sets of operands each", self.threads);
        if let Some(path) = &self.record {
            let [old, new] = [old_device, &new_device].map(|device| format!("{RECORDED_ON}{device}"));
            fs::write(path, recorded.replace(&old, &new))?;
        }
        ensure!(faults == 0, "{faults} lines that should agree do not");
        Ok(())
    }

    fn open_gpu(&self) -> Result<Box<dyn Device>> {
        let device: Box<dyn Device> = if self.no_gpu { Box::new(Cpu::new(None)) } else { Box::new(Cuda::open()?) };
        println!("asking {}", device.name());
        Ok(device)
    }

    fn ask_cpu(&self, model: Option<&'static Gpu>, forms: &[Form]) -> Result<Vec<u8>> {
        answers(&mut Cpu::new(None).claiming(model), forms, self.threads)
    }

    fn ask_gpu(&self, gpu: &mut Option<Box<dyn Device>>, line: &Line<'_>, forms: &[Form]) -> Result<Vec<u8>> {
        let name = digest(format!("{} {}", self.threads, line.text).as_bytes());
        let kept = self.answers.as_ref().map(|folder| folder.join(name));
        if let Some(path) = kept.as_ref().filter(|path| path.exists()) {
            return Ok(fs::read(path)?);
        }
        let gpu = match gpu {
            Some(gpu) => gpu,
            None => gpu.insert(self.open_gpu()?),
        };
        let answers = answers(gpu.as_mut(), forms, self.threads)?;
        if let Some(path) = kept {
            fs::write(&path, &answers).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(answers)
    }
}

/// Shows the differences, and returns how many of the forms have none.
fn compare<'a>(forms: &[Form], mut ours: &'a [u8], mut theirs: &'a [u8], threads: usize, shown: usize) -> usize {
    let agrees = |form: &&Form| {
        let size = form.result.bytes();
        let [ours, theirs] = [&mut ours, &mut theirs].map(|all| all.split_off(..size * threads).unwrap_or_default());
        let pairs = ours.chunks(size).zip(theirs.chunks(size)).enumerate();
        let differing: Vec<_> = pairs.filter(|(_, (ours, theirs))| ours != theirs).collect();
        if differing.is_empty() {
            return true;
        }
        let distance = differing.iter().map(|(_, (ours, theirs))| form.result.distance(ours, theirs)).max();
        println!("{}: {} differ, by {} at most", form.ptx, differing.len(), distance.unwrap_or(0));
        let inputs = form.inputs(threads);
        for (thread, (ours, theirs)) in differing.into_iter().take(shown) {
            let operands = form.operands.iter().zip(&inputs).map(|(it, all)| it.show(&all[thread * it.bytes()..]));
            let operands = operands.collect::<Vec<_>>();
            let ours = form.result.show(ours);
            let theirs = form.result.show(theirs);
            println!("    thread {thread}, {}: CPU {ours}, GPU {theirs}", operands.join(", "));
        }
        false
    };
    forms.iter().filter(agrees).count()
}

fn recording_device() -> &'static str {
    FORMS.lines().find_map(|line| line.strip_prefix(RECORDED_ON)).unwrap_or_default()
}

fn answers(device: &mut dyn Device, forms: &[Form], threads: usize) -> Result<Vec<u8>> {
    answers_for(form::usual_target(), device, forms, threads)
}

/// The results of all the forms, one after another.
fn answers_for(target: PtxTarget, device: &mut dyn Device, forms: &[Form], threads: usize) -> Result<Vec<u8>> {
    let mut sources = Sources::default();
    let mut answers = Vec::new();
    let module = device.load(sources.add("sweep.ptx", form::module_for(target, forms))?);
    let explained = |error: warpsmith_runtime::Error| anyhow!("{}", error.diagnostic.render(&sources));
    let module = module.map_err(explained)?;
    for (form, kernel) in forms.iter().zip(module.kernels()) {
        let size = form.result.bytes() * threads;
        let mut buffers = vec![device.allocate(size as u64, "the results")?];
        for input in form.inputs(threads) {
            buffers.push(device.allocate(input.len() as u64, "an operand")?);
            device.write(buffers[buffers.len() - 1], &input)?;
        }
        let arguments = buffers.iter().map(|address| address.to_le_bytes().into()).collect();
        let grid = [(threads / BLOCK) as u32, 1, 1];
        let block = [BLOCK as u32, 1, 1];
        let launch = Launch { grid, block, arguments, ..Launch::default() };
        device.launch(&module, &kernel.name, &launch, &()).map_err(explained)?;
        answers.extend(&*device.read(buffers[0], size)?);
        buffers.into_iter().try_for_each(|address| device.free(address))?;
    }
    device.unload(module)?;
    Ok(answers)
}

fn digest(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_machine_gives_the_recorded_answers() {
        let differs = |line: &Line<'_>| {
            let ours = |sm| {
                let mut cpu = Cpu::new(None).claiming(Some(Gpu::at_least(sm)));
                digest(&answers(&mut cpu, &line.forms().unwrap(), RECORDED_THREADS).unwrap())
            };
            // The GPUs that can record have two kinds of tensor core for 8-bit floats.
            let on_hopper = ours(90);
            line.digest.is_some_and(|recorded| recorded != on_hopper && recorded != ours(120))
        };
        let differing: Vec<_> = Line::all(FORMS).filter(differs).map(|line| line.text).collect();
        assert!(differing.is_empty(), "these differ from what {} gave: {differing:#?}", recording_device());
    }

    #[test]
    #[ignore = "needs ptxas"]
    fn every_form_is_valid_ptx() {
        let forms: Vec<Form> = Line::all(FORMS).flat_map(|line| line.forms().unwrap()).collect();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sweep.ptx");
        let text = form::module_for(form::usual_target(), &forms);
        fs::write(&path, &text).unwrap();
        // With a virtual architecture, ptxas checks the text and makes no code.
        let ptxas = Command::new("ptxas").arg("-arch=compute_90").arg(&path).current_dir(&folder).output().unwrap();
        let log = String::from_utf8_lossy(&ptxas.stderr);
        let quoted = log.lines().filter_map(|said| {
            let (number, what) = said.split_once(", line ")?.1.split_once(';')?;
            Some(format!("{what}: {}", text.lines().nth(number.parse::<usize>().ok()? - 1)?))
        });
        assert!(ptxas.status.success(), "{:#?}", quoted.filter(|line| line.contains("error")).collect::<Vec<_>>());
    }
}
