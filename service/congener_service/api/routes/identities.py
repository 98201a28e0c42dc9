"""Identity keys, with which a client finds the repeats in a batch that needs several requests."""

from congener.models.identities import IdentityRequest, IdentityResponse
from congener.search.identity_keys import compute_identity_keys
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.routing import create_router, declare_policy

router = create_router("search")

_IDENTITY_LIMIT = ConcurrencyLimit("compute identities", 2)


@router.post("/v1/identities", operation_id="compute_identities")
@declare_policy(role="read")
async def compute_identities(
    state: AppStateDependency, request: IdentityRequest
) -> IdentityResponse:
    """Return keys that related structures share. An InChIKey's only key is its first block."""
    keys = await state.limiter.run_in_thread(
        _IDENTITY_LIMIT, compute_identity_keys, request.queries, request.kinds, state.limits
    )
    return IdentityResponse(keys=keys)
