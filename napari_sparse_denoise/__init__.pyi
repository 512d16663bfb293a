from .experiment.api import denoise_folder as denoise_folder
from .experiment.api import fit_folder as fit_folder
from .experiment.checking import FolderCheck as FolderCheck
from .experiment.checking import check_folder as check_folder
from .io.batch import denoise_file as denoise_file
from .io.records import read_record as read_record
from .io.sources import read_image as read_image
from .noise import Correlation as Correlation
from .noise import CurveNoise as CurveNoise
from .noise import GaussianNoise as GaussianNoise
from .noise import Level as Level
from .noise import NoiseModel as NoiseModel
from .noise import PoissonGaussianNoise as PoissonGaussianNoise
from .noise import RicianNoise as RicianNoise
from .pipeline.api import denoise as denoise
from .pipeline.api import estimate_noise as estimate_noise
from .pipeline.api import fit as fit
from .pipeline.model import Model as Model
from .pipeline.model import load_model as load_model
from .pipeline.progress import Progress as Progress
from .pipeline.storing.record import Record as Record
from .quality.check import Check as Check
from .quality.check import check as check

__version__: str
