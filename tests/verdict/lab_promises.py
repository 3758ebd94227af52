"""What docs/verdicts.md and docs/setup.md promise of a whole run's devices, from its transcript."""

from collections import Counter

from tests.verdict import oracle


def check_setups(transcript, result, met):
    assert not transcript.breaches, transcript.breaches
    said = " ".join(result.warnings)
    for device, stage in transcript.set_up_for.items():
        assert not stage or "teardown" in said, f"{device} silently stays set up for {stage}"
        assert not stage or transcript.troubles(), f"{device} stays set up for {stage}"
    # Throttling is a fault of the lab too, and a set-up is done again after any of those.
    throttled = any(each.code == "set-aside" for case in result.cases for each in case.attempts)
    asked_again = any(transcript.opinions.values())  # a device may be torn down between opinions
    excused = transcript.troubles() or throttled or asked_again
    if len(transcript.script.manifest["stages"]) == 1 and not excused:
        assert set(Counter(transcript.setups).values()) <= {1}, "a device was set up twice"
    met.update(["set up"] * len(transcript.setups) + transcript.setup_faults)


def check_quarantines(transcript, cases, goldens, quarantined, stopped):
    """`cases` are by name, and `quarantined` the names of the devices that the run names."""
    script, shown_sick = transcript.script, set()
    for name, opinions in transcript.opinions.items():
        case = cases[name]
        tries = [
            (each.device, oracle.attempt_outcome(case, each, goldens.get(name), False).status)
            for each in opinions
        ]
        models = {script.model_of(device) for device, _ in tries}
        assert len(models) <= 1, f"{name} got second opinions from two models"
        shown_sick |= oracle.shown_sick(tries)
    assert set(quarantined) <= shown_sick, f"no proof against {quarantined}: {transcript.opinions}"
    assert stopped or shown_sick <= set(quarantined), f"{shown_sick} was not quarantined"


def check_placement(transcript, case, attempts, outcomes, story):
    """`outcomes` are as the attempts ended, before any quarantine."""
    script = transcript.script
    failed = [index for index, each in enumerate(outcomes) if each.status == "failed"]
    if not failed or attempts[0] not in transcript.attempts[case.name]:  # the cache's
        return
    first, *later = (each.device for each in attempts[failed[0] :])
    alike = [name for name in script.devices if script.model_of(name) == script.model_of(first)]
    tried = {*later, *(each.device for each in transcript.opinions[case.name])}
    assert tried <= set(alike), f"a failure was tried again on another model: {story}"
    if len(alike) == 1 or case.only_device or transcript.troubles():
        return
    others_asked = [name for name, opinions in transcript.opinions.items() if opinions]
    assert later[:1] != [first] or others_asked, f"the retry stayed on its device: {story}"
    if not (later or script.update_expected or script.fail_fast):
        assert others_asked, f"the run's first failure got no second opinion: {story}"
