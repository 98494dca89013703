"""The database, artifact store and encoders of one deployment."""

from sqlalchemy.orm import sessionmaker

from topicd.core.db.engine import create_database_engine
from topicd.core.settings import Settings
from topicd.core.storage.artifacts import ArtifactStore
from topicd.models.encoders.registry import EncoderRegistry


class Resources:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = create_database_engine(settings)
        self.artifacts = ArtifactStore(settings)
        self.encoders = EncoderRegistry(settings.encoder_dir, settings.encoders)
        self.transaction = sessionmaker(self.engine, expire_on_commit=False).begin  # Yields a session, then commits.
