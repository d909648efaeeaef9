//! Missing wait states are found, and a compiler is told how to supply them.

mod common;

use common::{assemble, decoded, isa_of, section};
use warpsmith_amdgpu::hazards::{self, Footprint, Hazard, Remedy, Rules, Tracker};
use warpsmith_amdgpu::isa::Effects;

/// The need that a compiler should meet first.
fn largest_need(tracker: &Tracker, instruction: &Footprint) -> Option<Remedy> {
    let states = |remedy: &Remedy| if let Remedy::States(count) = remedy { *count } else { 0 };
    tracker.needs(instruction).map(|need| need.remedy).max_by_key(states)
}

/// What the last instruction lacks. It must lack nothing once that is supplied.
fn lacked(rules: &Rules, processor: &str, text: &str) -> String {
    let (_, isa) = isa_of(processor);
    let code = decoded(processor, &text.replace(';', "\n"));
    let ((last, _), others) = code.split_last().unwrap();
    let mut tracker = Tracker::new(rules);
    others.iter().for_each(|(halves, _)| tracker.advance(&Footprint::of(isa, halves), 0));
    let footprint = Footprint::of(isa, last);
    let first = largest_need(&tracker, &footprint);
    for _ in 0..2 {
        if let Some(remedy) = largest_need(&tracker, &footprint) {
            let added = remedy.instruction(isa, &last[0].instruction);
            tracker.advance(&Footprint::new(isa, &added, &Effects::of(isa, &added).unwrap()), 0);
        }
    }
    assert_eq!(largest_need(&tracker, &footprint), None, "{text}");
    first.map_or("nothing".to_owned(), |remedy| format!("{remedy:?}"))
}

#[test]
fn recorded_sequences_lack_what_they_should() {
    for line in include_str!("sources/hazards.txt").lines().filter(|line| !line.starts_with('#')) {
        let (processor, rest) = line.split_once(' ').unwrap();
        let (text, expected) = rest.split_once(" =").unwrap();
        let (name, isa) = isa_of(processor);
        let inserted = &expected[2..];
        let checked = if expected.starts_with('?') { "nothing" } else { inserted };
        assert_eq!(lacked(&Rules::to_check(isa), processor, text), checked, "{line}");
        assert_eq!(lacked(&Rules::to_insert(name.parse().unwrap(), isa.wave64), processor, text), inserted, "{line}");
    }
}

fn found(processor: &str, text: &str) -> Vec<Hazard> {
    hazards::find_in_code(&Rules::to_check(isa_of(processor).1), &section(&assemble(processor, text), ".text"))
}

#[test]
fn a_hazard_names_the_branches_of_its_path() {
    let text = "
        top:  v_readlane_b32 s1, v1, s0     ; 0
              v_readfirstlane_b32 s0, v0    ; 8
              s_cbranch_scc0 slow           ; 12
              s_cbranch_vccz top            ; 16
        slow: s_nop 2
              s_branch top";
    let [Hazard { earlier, later, branches, remedy, rule }] = &found("gfx90a", text)[..] else { panic!() };
    assert_eq!((*earlier, *later, *remedy), (8, 0, Remedy::States(2)));
    assert_eq!(branches, &[(12, false), (16, true)]);
    assert_eq!(
        format!("{rule}: {remedy}"),
        "it selects a lane by a register that a vector instruction wrote: 2 more wait states (`s_nop 1`)"
    );
}

#[test]
fn each_path_to_a_join_is_reported() {
    let text =
        "s_cbranch_scc0 1f \n v_mov_b32 v1, 0 \n s_branch 2f \n 1: v_mov_b32 v1, 1 \n 2: v_mov_b32 v0, v1 row_shr:1";
    let pairs: Vec<_> = found("gfx90a", text).iter().map(|hazard| (hazard.earlier, hazard.remedy)).collect();
    assert_eq!(pairs, [(4, Remedy::States(1)), (12, Remedy::States(2))]);
}

#[test]
fn nothing_flows_past_an_end_or_through_a_call() {
    for between in ["s_endpgm", "s_swappc_b64 s[30:31], s[4:5]", "s_setpc_b64 s[30:31]", ".long 0xffffffff"] {
        assert_eq!(found("gfx90a", &format!("v_mov_b32 v1, 0 \n {between} \n v_mov_b32 v0, v1 row_shr:1")), []);
    }
}

/// With no bound on a tracker, this would keep every write, and report each.
#[test]
fn many_paths_to_one_instruction_give_few_reports() {
    let text =
        "v_mov_b32 v0, s0 \n .rept 5000 \n s_mov_b32 s0, 0 \n s_cbranch_scc0 end \n .endr \n end: s_mov_b32 s2, s0";
    assert!((1..=4).contains(&found("gfx1201", text).len()));
}

#[test]
fn many_paths_from_one_instruction_give_few_reports() {
    let fork = "s_cbranch_scc0 1f \n s_mov_b32 s2, s0 \n s_endpgm \n 1:";
    let text = format!("v_mov_b32 v0, s0 \n s_mov_b32 s0, 0 \n .rept 5000 \n {fork} \n .endr");
    assert_eq!(found("gfx1201", &text).len(), 64);
}
