"""Deriving the traces of an imported conversation, or bringing them up to date if it was imported before."""

from itertools import pairwise

from retentive.data.space import Space
from retentive.data.threads.editor import BranchEditor
from retentive.data.traces.recording.recorder import Recorder, outcome_of, task_of
from retentive.storage.ids import derived_id
from retentive.transfer.imported_threads import project_of_log
from retentive.transfer.readers.base import Transcript, is_request
from retentive.types import Trace
from retentive.types.times import now


def derive_traces(space: Space, editor: BranchEditor, log: Transcript) -> int:
    """Writes a trace for each request of a coding agent's log, or one for any other transcript, and counts them."""
    nodes = [editor.node_at(at) for at in range(len(editor))]
    messages, is_log = [node.message for node in nodes], log.folder is not None
    requests = [at for at, message in enumerate(messages) if is_request(message)][: None if is_log else 1]
    if not requests or (editor.tree.head and editor.tree.head.trace):  # a thread that was run here has its own traces
        return 0
    batch, earlier = editor.batch, None
    project = editor.project or project_of_log(space, log) or space.project
    for asked, (start, end) in zip(requests, pairwise([0, *requests[1:], len(nodes)]), strict=True):
        request = messages[asked]
        id = derived_id("imported", editor.thread, *([request.id] if start else ()))
        recorder = Recorder.resume(batch, id, space.settings.is_error)
        if recorder and recorder.logged and end <= editor.kept:  # a growing log costs only its last turns
            continue
        if recorder and is_log and not recorder.logged:  # version 0.2 filed the whole session under this request
            batch.delete_ids(row.id for row in batch.partition.find(id))
        if recorder is None or (is_log and not recorder.logged):
            success = recorder.trace.success if recorder else None
            trace = Trace(id=id, task=task_of(request), at=request.at or now(), thread=editor.thread, success=success)
            recorder = Recorder(batch, trace, space.settings.is_error, project=project)
        if earlier:
            recorder.follow(earlier)
        recorder.logged, earlier = is_log, recorder
        success = recorder.trace.success if log.success is None else log.success
        recorder.save(outcome=outcome_of(messages[start:end]), success=success)
        recorder.derive(messages[start:end], start, [node.id for node in nodes[start:end]])
    return len(requests)
