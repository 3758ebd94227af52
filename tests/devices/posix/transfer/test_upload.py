from mlbench.devices.posix.timed_stream import TimedStream

from tests.lab.rig.devices import on


@on("openssh")
def test_what_a_login_says_late_on_stderr_does_not_spoil_a_push(rig, monkeypatch):
    rig.device.connect()
    workspace = rig.device.workspace("late")
    receive = TimedStream.receive

    def with_late_words(self, *timeout):
        stdout, stderr = receive(self, *timeout)
        return stdout, stderr + b"You have mail.\n" * (stdout == b"stored\n")

    monkeypatch.setattr(TimedStream, "receive", with_late_words)
    assert workspace.push([rig.file("model", 1_000_000)]).sent_bytes == 1_000_000
